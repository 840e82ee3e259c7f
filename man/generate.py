"""Write the man pages from the commands' help and from docs/. Run it as `python man/generate.py`."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from seldcli import __version__
from seldcli.cli.main import seld

FOLDER = Path(__file__).resolve().parent
# The documents that make up seld-formats(5), each with the sections to take; None is all.
FORMAT_DOCUMENTS = {"audio.md": ["Formats"], "labels.md": None, "formats.md": None}
_ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"})


def literal(text: str) -> str:
    """Roff for exactly these characters, so that a command can be copied from the page."""
    escaped = re.sub(r"[^\x00-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text.translate(_ESCAPES))
    return re.sub(r"^\.", r"\\&.", escaped, flags=re.MULTILINE)


def bold(text: str) -> str:
    return rf"\fB{literal(text)}\fR"


def prose(text: str) -> str:
    """One line of roff from a paragraph with Markdown's code spans, strong text and links."""
    unlinked = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", " ".join(text.split()))
    parts = re.split(r"(`[^`]+`|\*\*[^*]+\*\*)", unlinked)
    return "".join(bold(part.strip(part[0])) if n % 2 else literal(part) for n, part in enumerate(parts))


def paragraph(text: str) -> str:
    return f".PP\n{prose(text)}"


def verbatim(text: str) -> str:
    return f".PP\n.EX\n{literal(text)}\n.EE"


def item(tag: str, body: str) -> str:
    return f".TP\n{tag}\n{body}"


def page(name: str, section: int, summary: str, sections: dict[str, Iterable[str]]) -> str:
    lines = [
        r".\" Written by man/generate.py; change the help text or docs/ instead.",
        f'.TH {literal(name.upper())} {section} "" "seld {__version__}" "seld manual"',
        ".nr HY 0\n.nh\n.ad l",  # hyphenation would break option names
        f".SH NAME\n{literal(name)} \\- {prose(summary[0].lower() + summary[1:].rstrip('.'))}",
    ]
    for title, parts in sections.items():
        lines.append(f'.SH "{literal(title.upper())}"\n' + "\n".join(parts).removeprefix(".PP\n"))
    return "\n".join(lines) + "\n"


def table(text: str) -> Iterator[str]:
    """A row as a tagged paragraph, which suits any width of terminal."""
    header, _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in text.splitlines()
    )
    for tag, *cells in rows:
        named = [f"{name}: {cell}" for name, cell in zip(header[1:], cells, strict=True) if cell]
        yield item(prose(tag) or r"\&", "\n.br\n".join(map(prose, cells if len(cells) == 1 else named)))


def markdown(text: str) -> Iterator[str]:
    for number, part in enumerate(re.split(r"^```\w*\n(.*?)\n```$", text, flags=re.DOTALL | re.MULTILINE)):
        if number % 2:
            yield f".RS 4\n{verbatim(part)}\n.RE"
            continue
        for block in filter(None, map(str.strip, part.split("\n\n"))):
            if block.startswith("#"):
                yield f".SS {prose(block.lstrip('# '))}"
            elif block.startswith("|"):
                yield from table(block)
            elif points := re.findall(r"^(-|\d+\.) (.*(?:\n +.*)*)", block, re.MULTILINE):
                for mark, point in points:
                    yield ".IP {} 3\n{}".format(r"\(bu" if mark == "-" else mark, prose(point))
            else:
                yield paragraph(block)


def document(name: str) -> tuple[str, str, dict[str, str]]:
    """The title, the introduction and the text under each heading of a file in docs/."""
    text = (FOLDER.parent / "docs" / name).read_text("utf-8")
    opening, *parts = re.split(r"^## (.*)", text, flags=re.MULTILINE)
    title, introduction = opening.removeprefix("# ").split("\n", 1)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    sections.pop("From Python", None)
    return title, introduction, sections


def shell_conventions() -> dict[str, Iterable[str]]:
    return {heading: markdown(text) for heading, text in document("shell.md")[2].items()}


def see_also(*names: str) -> list[str]:
    return [", ".join(f"{bold(name)}({5 if name == 'seld-formats' else 1})" for name in names)]


def help_paragraphs(command: click.Command) -> list[str]:
    return inspect.cleandoc(command.help or "").split("\n\n")


def option_item(option: click.Option, context: click.Context) -> str:
    tag = ", ".join(map(bold, [*sorted(option.opts, key=len), *option.secondary_opts]))
    if not option.is_flag:
        tag += rf" \fI{literal(option.make_metavar(context).strip('[]'))}\fR"
    default = f"Default: {option.get_help_extra(context)['default']}." if option.show_default else ""
    return item(tag, prose(f"{option.help} {default} {'Required.' * option.required}"))


def command_page(
    name: str, command: click.Command, extra: dict[str, Iterable[str]], related: list[str]
) -> str:
    context = click.Context(command, **seld.context_settings)
    summary, *_ = paragraphs = help_paragraphs(command)
    options = [each for each in command.get_params(context) if isinstance(each, click.Option)]
    required = [f"{each.opts[0]} {each.make_metavar(context)}" for each in options if each.required]
    _, _, *examples = (command.epilog or "").split("\n")
    sections = {
        "Synopsis": [
            f"{bold(name)} {literal(' '.join([*command.collect_usage_pieces(context), *required]))}"
        ],
        # As in click, a paragraph that opens with \b keeps its lines.
        "Description": [verbatim(each[2:]) if each[0] == "\b" else paragraph(each) for each in paragraphs],
        "Options": [option_item(option, context) for option in options],
        **extra,
        "Examples": [verbatim("\n".join(line.removeprefix("  ") for line in examples))],
        "Exit status": shell_conventions()["Exit status"],
        "See also": see_also(*related, "seld-formats"),
    }
    return page(name.replace(" ", "-"), 1, summary, sections)


def main_page() -> str:
    commands = sorted(seld.commands.items())
    extra = {
        "Commands": [item(bold(name), prose(help_paragraphs(command)[0])) for name, command in commands],
        **{heading: parts for heading, parts in shell_conventions().items() if heading != "Exit status"},
    }
    return command_page("seld", seld, extra, [f"seld-{name}" for name, _ in commands])


def formats_page() -> str:
    sections: dict[str, Iterable[str]] = {}
    for name, wanted in FORMAT_DOCUMENTS.items():
        title, introduction, texts = document(name)
        chosen = "".join(f"## {heading}{texts[heading]}" for heading in wanted or texts)
        sections[title] = markdown(introduction + chosen)
    sections["See also"] = see_also("seld", "seld-check", "seld-convert", "seld-info")
    return page("seld-formats", 5, "The files that seld reads and writes", sections)


def pages() -> dict[Path, str]:
    found = {FOLDER / "man1/seld.1": main_page(), FOLDER / "man5/seld-formats.5": formats_page()}
    for name, command in seld.commands.items():
        found[FOLDER / f"man1/seld-{name}.1"] = command_page(f"seld {name}", command, {}, ["seld"])
    return found


def main() -> None:
    current = pages()
    for path in set(FOLDER.glob("man?/*")) - current.keys():
        path.unlink()
    for path, text in current.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "ascii")


if __name__ == "__main__":
    main()
