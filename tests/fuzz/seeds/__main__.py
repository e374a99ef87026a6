"""Usage: python3 -m seeds FOLDER

Writes each target's seeds to FOLDER/TARGET/, and its dictionary to FOLDER/TARGET.dict.
"""

import re
import shutil
import sys
from pathlib import Path

from . import files, frames, replies, requests, saved

ROOT = Path(__file__).resolve().parents[3]


def words_in(folders):
    """The short string literals of the code under test, so that a new key or op needs no entry here."""
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    text = b"".join(path.read_bytes() for path in sources if path.suffix in (".c", ".h", ".inc"))
    patterns = [rb'"([-\w#/]{1,20})"', rb"(?:LAD_OP\(|  X\(|CHOICE\(|PLAIN\(\s*\w+, )(\w+),"]
    return {word for pattern in patterns for word in re.findall(pattern, text)}


def main(folder):
    for target in (files, frames, replies, requests, saved):
        seeds = folder / target.__name__.rpartition(".")[2]
        shutil.rmtree(seeds, ignore_errors=True)
        seeds.mkdir(parents=True)
        for name, content in target.seeds():
            (seeds / name).write_bytes(content)
        words = sorted(words_in(target.SOURCES) | set(target.WORDS))
        lines = ['"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words]
        seeds.with_suffix(".dict").write_text("".join(lines))


main(Path(sys.argv[1]))
