"""Reads what a person or a model typed. Every string is a valid query."""

import re
from collections.abc import Collection
from typing import NamedTuple

from actors.textsearch.words import words

_STOP_LIST = """
a about after all also am an and any anyone are as at be been before being between both but by can could did do does
doing done each for from had has have having he her here him his how i if in into is it its just may me might more
most much must my no nor not of on or other our s shall she should so some such t than that the their them then there
these they this those to too us very was we were what when where whether which while who whom whose why will with
would you your
"""
STOP_WORDS = frozenset(_STOP_LIST.split())
_QUOTES = str.maketrans("“”„", '"""')
_CLAUSE = re.compile(r'(-(?!-))?(?:([A-Za-z]+):)?(?:"([^"]*)"|((?<=:)\[\[[^][]+\]\]|\S+))')


class Filter(NamedTuple):
    field: str
    value: str
    negated: bool


class Query(NamedTuple):
    loose: list[list[str]]  # the words of each unquoted clause: `e-mail` has two
    phrases: list[list[str]]  # each must occur
    excluded: list[list[str]]  # none may occur
    filters: list[Filter]
    text: str  # as typed, without exclusions and filters

    def ranked_words(self) -> list[str]:
        """The words that decide the order: stop words count only where there is nothing else."""
        every = list(dict.fromkeys(word for clause in self.loose + self.phrases for word in clause))
        return [word for word in every if word not in STOP_WORDS] or every


def any_of(wanted: list[str]) -> Query:
    """For words that are folded already."""
    return Query([[word] for word in wanted], [], [], [], "")


def parse_query(text: str, fields: Collection[str] = ()) -> Query:
    """`fields` are the names that make a filter of `name:value`. Any other colon is punctuation, as in a URL."""
    query = Query([], [], [], [], "")
    wanted = []
    for minus, field, quoted, bare in _CLAUSE.findall(text.translate(_QUOTES)):
        value = quoted or bare
        if field.lower() in fields:
            query.filters.append(Filter(field.lower(), value.strip(' "'), bool(minus)))
            continue
        clause = words(value := f"{field}:{value}" if field else value)
        if clause and minus and not bare[:1].isdigit():  # -5 is a number
            query.excluded.append(clause)
        else:
            wanted.append(minus + value)
            if clause:
                (query.phrases if quoted else query.loose).append(clause)
    return query._replace(text=" ".join(wanted))
