"""Results for people and for CI: terminal, HTML, Markdown, JUnit and CSV."""
