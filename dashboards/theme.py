"""Colours and spacing. The palette is Okabe and Ito's, which colour-blind readers can tell apart."""

from pathlib import Path

BLUE, ORANGE, GREEN, VERMILION, SKY, PINK, OLIVE = CATEGORY_COLOURS = [
    "#2F86C5",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#7CC7F0",
    "#CC79A7",
    "#B5AA1F",
]
GREY = "#8A94A3"
LOGO, WORDMARK = (str(Path(__file__).with_name(name)) for name in ("logo.svg", "wordmark.svg"))

THEME = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "6px",
    "theme.paddingTop": "0rem",
    "theme.headingFontSizes": ["1.9rem", "1.35rem", "1.1rem"],
    "theme.headingFontWeights": [650, 600, 600],
    "theme.metricValueFontSize": "1.7rem",
    "theme.linkUnderline": False,
    "theme.showWidgetBorder": True,
    "theme.showSidebarBorder": True,
    "theme.light.primaryColor": "#0B66A8",
    "theme.light.backgroundColor": "#FFFFFF",
    "theme.light.secondaryBackgroundColor": "#F5F7FA",
    "theme.light.textColor": "#1B2430",
    "theme.light.borderColor": "#DCE1E8",
    "theme.light.grayColor": GREY,
    "theme.light.grayTextColor": "#5B6675",
    "theme.dark.grayColor": GREY,
    "theme.dark.grayTextColor": "#A5AFBD",
    "theme.dark.primaryColor": "#3C92D4",
    "theme.dark.backgroundColor": "#11161D",
    "theme.dark.secondaryBackgroundColor": "#1A212B",
    "theme.dark.textColor": "#E4E9F0",
    "theme.dark.borderColor": "#303A47",
}

# A table's own CSV button is hidden, since a spreadsheet would run a formula in that file. Ours are safe.
STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 3.9rem 2.2rem 3rem; max-width: 110rem; }
[class*="st-key-rows-"] [data-testid="stElementToolbar"] { display: none; }
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) { display: none; }
[class*="st-key-sentence"] [data-testid="stText"] * { font-size: 1.12rem; }
[class*="st-key-pressing"] [data-testid="stPageLink-NavLink"] { padding-left: 0; margin-bottom: 0; }
[data-testid="stMainBlockContainer"] > * > :has(.st-key-trouble) { position: sticky; top: 3.75rem; z-index: 99; }
.st-key-trouble [data-testid="stAlert"] { backdrop-filter: blur(24px); }
[data-testid="stMultiSelect"] [data-tag], [data-testid="stMultiSelect"] [data-tag] * { max-width: 100%; }
.facts { width: 100%; border-collapse: collapse; font-size: 0.9rem; }
.facts tr + tr { border-top: 1px solid #8A94A333; }
.facts th { padding: 0.3rem 1rem 0.3rem 0; width: 42%; text-align: left; font-weight: normal; opacity: 0.72; }
.facts th, .facts td { overflow-wrap: anywhere; vertical-align: baseline; }
</style>"""
