"""Judge `routebus run` by its end results on real servers, and print one row for each suite."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.needs import SEARCH_PATH

HERE = Path(__file__).parent
COLUMNS = ("tasks", "right", "declined", "wrong", "wrong_writes")


def judge(data, system, tasks, options=()):
    """The judge's line on each task, and its totals. `options` go to `routebus run`."""
    routebus = Path(sys.executable).with_name("routebus")
    command = [sys.executable, data / "judge.py", system, tasks, "--routebus", routebus, "--json"]
    with tempfile.TemporaryDirectory(prefix="routebus-tasks-") as folder:
        env = {**os.environ, "PATH": SEARCH_PATH}
        if (
            system.stem == "gitea"
            and os.geteuid() == 0
            and (gitea := shutil.which("gitea", path=SEARCH_PATH))
        ):
            # Gitea then runs as `nobody`, who may not be able to read the checkout.
            Path(folder).chmod(0o755)
            env.setdefault("GITEA_BIN", shutil.copy(gitea, folder))
        done = subprocess.run(
            [*command, "--", *options], env=env, stdout=subprocess.PIPE, text=True, check=True
        )
    *verdicts, totals = done.stdout.splitlines()
    return verdicts, json.loads(totals)


def main():
    own = sorted(path.stem for path in HERE.glob("*.jsonl"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"gitea, {', '.join(own)}; all by default")
    parser.add_argument("--misses", action="store_true", help="list the tasks that did not end rightly")
    parser.add_argument("--retrieval", help="as for `routebus run`")
    options = parser.parse_args()
    data = Path(os.environ.get("ROUTEBUS_TEST_DATA", ""), "tasks").absolute()
    if not (data / "judge.py").is_file():
        parser.error("ROUTEBUS_TEST_DATA must name the folder that holds tasks/judge.py")
    folders = {"gitea": data} | dict.fromkeys(own, HERE)
    if unknown := set(options.suites) - set(folders):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}; choose from {', '.join(folders)}")
    extra = ["--retrieval", options.retrieval] if options.retrieval else []

    print(f"{'suite':12}", *(f"{column.replace('_', ' '):>12}" for column in COLUMNS), flush=True)
    for name in options.suites or folders:
        try:
            verdicts, totals = judge(
                data, folders[name] / f"{name}.py", folders[name] / f"{name}.jsonl", extra
            )
        except subprocess.CalledProcessError:
            sys.exit(f"{name} could not be judged; the reason is above")
        print(f"{name:12}", *(f"{totals[column]:12}" for column in COLUMNS), flush=True)
        for line in verdicts if options.misses else ():
            if not line.startswith("right"):
                print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
