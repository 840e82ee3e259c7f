"""The man pages, the examples in help and documents, and shell completion agree with the real commands."""

import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import click
import pytest
from click.shell_completion import ShellComplete
from manual_text import FENCE, ROOT, code_blocks, seld_arguments, seld_lines

from seldcli.cli.main import seld

COMMANDS = {"seld": seld, **seld.commands}
DOCUMENTS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = sorted(ROOT.glob("man/man?/*"))
READ_A_FILE = ("array", "classes", "files_from", "plugin")  # while they are parsed


def context_of(command):
    return click.Context(command, **seld.context_settings)


def parse(arguments):
    """Raise a usage error where the command would, but run nothing."""
    if arguments[0].startswith("-"):
        command, rest = seld, arguments
    else:
        _, command, rest = seld.resolve_command(context_of(seld), arguments)
    context = context_of(command)
    values, surplus, _ = command.make_parser(context).parse_args(list(rest))
    if surplus:
        raise click.UsageError(f"surplus arguments {surplus}")
    if {"-h", "--help", "--version", "--list-tags"}.isdisjoint(rest):
        for parameter in command.params:
            is_variable = re.search(r"\$|{}", str(values.get(parameter.name)))
            is_plugins = "--plugin" in rest and parameter.name in ("model", "head", "preset")
            if parameter.name not in READ_A_FILE and not (is_variable or is_plugins):
                parameter.handle_parse_result(context, values, [])


def faults(lines):
    found = []
    for line in lines:
        for arguments in seld_arguments(line):
            try:
                parse(arguments)
            except click.UsageError as error:
                found.append(f"{line}: {error.format_message()}")
    return found


@pytest.mark.parametrize(
    "line",
    [
        "seld forecast model foa -o pred",
        "seld predict model foa",
        "sox a.flac -t wav - | seld predict model - -o - --fast",
        "for year in 1 2; do seld score ref pred --edition 1999; done",
        "seld synth surplus -o scenes  # a remark",
    ],
)
def test_a_wrong_example_is_noticed(line):
    assert len(faults(seld_lines(line))) == 1


@pytest.mark.parametrize("name", COMMANDS)
def test_examples_in_help_parse(name):
    lines = seld_lines(COMMANDS[name].epilog)
    assert lines
    assert not faults(lines)


def test_examples_in_documents_parse():
    blocks = [block for path in DOCUMENTS for block in code_blocks(path, "", "bash", "sh", "console")]
    lines = seld_lines("".join(blocks))
    assert lines
    assert not faults(lines)


def test_commands_and_options_named_in_prose_exist():
    prose = "\n".join(FENCE.sub("", path.read_text("utf-8")) for path in DOCUMENTS)
    mentions = re.findall(r"`seld ([a-z][a-z-]*)([^`|]*)", prose)
    assert mentions
    for name, rest in mentions:
        parameters = COMMANDS[name].get_params(context_of(COMMANDS[name]))
        known = {option for each in parameters for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"(?<=\s)--?[a-z][a-z-]*", rest)) <= known, f"seld {name}{rest}"


def test_man_pages_are_current():
    generated = runpy.run_path(str(ROOT / "man/generate.py"))["pages"]()
    assert {path: path.read_text() for path in PAGES} == generated, "run python man/generate.py"


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_man_pages_render_without_warnings():
    for path in PAGES:
        done = subprocess.run(
            ["groff", "-man", "-Tutf8", "-ww", "-P-cbu", path], capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, ""), path
        headings = {"NAME", "SEE ALSO", *(("EXAMPLES", "EXIT STATUS") if path.suffix == ".1" else ())}
        assert headings <= set(done.stdout.splitlines()), path


def test_the_wheel_installs_the_man_pages(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        installed = {name.split(".data/data/")[1] for name in wheel.namelist() if ".data/data/" in name}
    assert installed == {f"share/{path.relative_to(ROOT).as_posix()}" for path in PAGES}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ens", [("plain", "ensemble-fit")]),
        ("predict --tt", [("plain", "--tta")]),
        ("train --model xception-g", [("plain", "xception-gru")]),
        ("predict mod", [("file", "mod")]),
        ("train foa --labels meta", [("file", "meta")]),
        ("train foa --classes cla", [("file", "cla")]),
        ("train foa --classes nowhere.txt --see", [("plain", "--seed")]),
    ],
)
def test_completion(words, expected):
    *before, incomplete = words.split()
    found = ShellComplete(seld, {}, "seld", "_SELD_COMPLETE").get_completions(before, incomplete)
    assert [(each.type, each.value) for each in found] == expected
