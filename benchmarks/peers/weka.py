"""Run Debian's Weka in a subprocess."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import attrsel

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def run_weka(table, jobs):
    """Return (seconds, numbers) for each of `jobs` (see Weka.java) on a file or a DataFrame."""
    with tempfile.TemporaryDirectory() as directory:
        file = table if isinstance(table, Path) else Path(directory, "table.arff")
        if file is not table:
            attrsel.write_table(table, file)
        command = ["java", "-Xmx8g", "-cp", JAR, Path(__file__).with_name("Weka.java"), file]
        process = subprocess.run(command, input="\n".join(jobs), text=True, capture_output=True)
    if process.returncode:
        raise RuntimeError(process.stderr)
    return [json.loads(line) for line in process.stdout.splitlines()]
