"""The formats in which a report can be written."""

# Each name is an option, a config key, and a module in `reports/` with a function `render`.
REPORT_FORMATS = {
    "json": "Write the full report as JSON.",
    "html": "Write a report for a browser, as one offline file.",
    "sarif": "Write the findings as SARIF, for code scanning.",
    "junit": "Write JUnit XML, for a CI test view.",
    "markdown": "Write a Markdown summary, for a CI job page.",
    "stryker": "Write mutation-testing-report-schema JSON.",
}
