"""What notes refuse, and what they assume. docs/limits.md states the limits."""

LARGEST_NOTE = 10_000_000  # bytes
MOST_SECTIONS = 50_000  # in one note
MOST_TAGGINGS = 2_000_000  # a note's tags times its sections
LONGEST_TITLE = 300  # a longer title or heading is cut in results

DEFAULT_LIMIT = 8
LARGEST_LIMIT = 1000
LONGEST_QUERY = 10_000
MOST_RULES = 64  # phrases, exclusions and filters in one query

LONGEST_REFERENCE = 2000
SMALLEST_BUDGET = 20
MOST_BACKLINKS = 50
