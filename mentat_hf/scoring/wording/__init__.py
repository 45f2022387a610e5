"""The paper's free-form scores, which compare wording and not meaning."""
