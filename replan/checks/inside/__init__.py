"""Programs that run inside a sandbox, where they are the package `replan_inside`. They import nothing else of ours."""
