import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_link_leads_somewhere_and_every_page_is_listed():
    pages, broken = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], []
    for page in pages:
        for name, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor and target.exists() else []
            anchors = ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)]
            broken += [f"{page.name}: {name}#{anchor}"] * (not target.exists() or anchor not in anchors)
    assert broken == []
    assert [page.name for page in pages[1:] if f"(docs/{page.name})" not in pages[0].read_text("utf-8")] == []
