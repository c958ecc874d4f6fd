"""Running the manual's shell examples."""

import re
import shlex

from tests.support.cli import routebus


def commands(block):
    """The arguments of each `routebus` command in a shell example."""
    for line in block.replace("\\\n", " ").splitlines():
        if found := re.match(r"(?:\$ )?(?:\w+=\S+ +)*routebus (.*)", line):
            words = shlex.split(found[1], comments=True)
            yield words[: next((at for at, word in enumerate(words) if word in ("|", ">", "&", "&&")), None)]


class Transcript:
    """Each `$ routebus` line must print what is shown under it, where `…` stands for anything."""

    approval, last = "APPROVAL_ID", None

    def follow(self, block):
        for line, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", block, re.M):
            (words,) = commands(line.replace("APPROVAL_ID", self.approval))
            self.last = ran = routebus(*words)
            pattern = ".*".join(map(re.escape, re.split(r"\n?…\n?", shown)))
            assert any(re.fullmatch(pattern, text, re.S) for text in (ran.out, ran.err)), (line, ran)
            if words[:2] == ["approvals", "list"] and ran.out:
                self.approval = ran.out.split()[0]
