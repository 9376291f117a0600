"""Runs `tune verify`, and reads what it prints."""


def verify(lab, *arguments, status):
    """Each check's verdict and detail."""
    lab.environment["TMPDIR"] = str(lab.folder)
    findings = {}
    for line in lab.tune("verify", lab.config, *arguments, status=status).stdout.splitlines():
        if not line.startswith(" "):
            finding = findings[line[8:]] = [line[:8].strip(), ""]
        else:
            finding[1] += line.strip()
    assert list(lab.folder.iterdir()) == [lab.config]
    return findings
