"""`check --explain` lists the files that the checks protect."""


def test_explain_lists_the_protected_files(offline, task_file):
    checks = [{"run": "python3 check.py clean.csv && ./free.sh"}, {"run": "made-up steps.txt verify.py"}]
    file = task_file(accept=checks, writable=["**", "free.sh"])
    protected = offline.json("check", file, "--explain")["protected"]
    assert protected == {"scripts": ["**/verify.py", "check.py"], "possible_scripts": ["steps.txt"]}
    text = offline("check", file, "--explain").stdout
    assert "runs or reads them:\n  **/verify.py, check.py\n" in text
    assert "might run them:\n  steps.txt\n" in text
