import re

# What parsers trip over, whatever their format.
TRAPS = [
    *b'null true [] {} "" -1 1e999 NaN 99999999999999999999 "\\ud800" \\u0000 \0 \xff \xef\xbb\xbf'.split(b" "),
    *b"\r \n \t ~ *a &a !a !!binary !!float <<: --- ? % \\ ' {99999999999} \xc2\xb2 \xe2\x80\xa8 ~nobody".split(b" "),
    b"9" * 5000,
    b"[" * 2000,
    b"(" * 2000,
    b'{"a":' * 300 + b"1" + b"}" * 300,
]
_PIECE = re.compile(rb'"[^"\n]{0,20}"|\w+|.', re.DOTALL)


def pieces_of(sample):
    return _PIECE.findall(sample)


def mutated(samples, chance):
    pieces = pieces_of(chance.choice(samples))
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(pieces) + 1)
        other = pieces_of(chance.choice(samples))
        noise = [chance.choice(TRAPS), chance.choice(TRAPS), chance.randbytes(1), b"", chance.choice(other)]
        pieces[at : at + chance.choice((0, 1, 1, 1, 4))] = [chance.choice(noise)]
    return b"".join(pieces)
