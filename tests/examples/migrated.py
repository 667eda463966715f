"""What the scripted model answers in the migration example: each function's body, on pathlib."""

BODIES = {
    "extension": "return Path(path).suffix[1:].lower()",
    "title": 'return Path(path).stem.replace("_", " ").title()',
    "is_hidden": 'return Path(path).name.startswith(".")',
    "sibling": "return str(Path(path).parent / name)",
    "compiled": 'return str(Path(source).with_suffix(".o"))',
    "log_file": 'return str(Path(root, service, f"{day}.log"))',
    "anchored": "return str(Path(base) / path)",
    "album": "return Path(photo).parent.name",
    "kilobytes": "return (Path(path).stat().st_size + 1023) // 1024",
    "first_found": "return next((path for path in paths if Path(path).exists()), None)",
    "kind": 'return "folder" if Path(path).is_dir() else "file" if Path(path).is_file() else "missing"',
    "is_stale": "return Path(source).stat().st_mtime > Path(target).stat().st_mtime",
    "is_package": 'return Path(folder, "__init__.py").is_file()',
    "is_dangling": "return Path(path).is_symlink() and not Path(path).exists()",
    "settings_file": 'return str(Path.home() / f".{program}rc")',
    "distinct": "return len({Path(path).resolve() for path in paths})",
    "numbered": 'return str(Path(path).with_stem(f"{Path(path).stem}-{number}"))',
    "only_images": 'return [path for path in paths if Path(path).suffix in (".png", ".jpg")]',
    "short_label": 'return f"{Path(path).name} ({Path(path).parent})"',
    "page_url": 'return f"/{Path(page).relative_to(site)}"',
}
