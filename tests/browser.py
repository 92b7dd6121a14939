"""Opening pages in a real browser, which is given no way to reach a network."""

import html
import json
import re
from pathlib import Path

from harness import run

CHROMIUM = [
    *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile"),
    *("--no-first-run", "--disable-background-networking", "--disable-component-update"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
]

DRIVER = """<!doctype html><meta charset=utf-8>%s<pre></pre><script>
onload = () => document.querySelector('pre').textContent = JSON.stringify(
  [...document.querySelectorAll('iframe')].map(frame => {
    const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const texts = selector => all(selector).map(element => element.textContent);
    const click = (selector, text) => all(selector).find(e => e.textContent == text).click();
    try { %s } catch (error) { return String(error); }
  }));
</script>"""


def look(script, *pages):
    """What a function's body returns for each page. A launch is slow, so they share one."""
    frames = "".join(
        f'<iframe width=1200 height=900 srcdoc="{html.escape(Path(page).read_text())}"></iframe>'
        for page in pages
    )
    driver = Path("driver.html").resolve()
    driver.write_text(DRIVER % (frames, script))
    shown = run(*CHROMIUM, "--dump-dom", driver.as_uri()).stdout
    return json.loads(html.unescape(re.findall("<pre>(.*?)</pre><script>", shown)[-1]))
