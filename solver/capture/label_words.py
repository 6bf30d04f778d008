"""Read what a lab's own labels say of their markers: the side, the part of the body, and which way the skin faces.

A label is split into chunks, and each chunk into the vocabulary's words and single letters. So LFHD is l, f and hd.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from .label_vocabulary import (
    BACK_WORDS,
    EVERYDAY_WORDS,
    FACING_WORDS,
    OTHER_WORDS,
    PLACE_WORDS,
    SIDE_WORDS,
    TWIN_LETTERS,
    WHOLE_WORDS,
)

VOCABULARY = {*PLACE_WORDS, *FACING_WORDS, *SIDE_WORDS, *OTHER_WORDS.split()}
STEMS = sorted((word.removesuffix("*") for word in VOCABULARY if word.endswith("*")), key=len, reverse=True)
LONGEST_LABEL = 64  # characters that are read; the rest of a longer one is no name
LONGEST_CODE = 5  # letters in a chunk such as RTHPA; in a longer one, a word of two letters is there by chance
LEADING_LETTERS = re.compile(r"[lr]?[fbmlioaup]?")  # those that labs put before a word: a side, and a position
LETTER_COST = 1.3  # of a loose letter in a reading, against 1 for a word
INITIAL_DISCOUNT = 0.1  # for a leading L or R, so that LHEE is l and hee, and not lhe and e
SHORTEST_NOUN = 4  # letters of an unknown word, such as Club, that says whose head or arm is meant
SHARED_WORD_SHARE = 1 / 3  # of the labels; an unknown word in so many is the subject's or the lab's name
FEWEST_ONE_SIDED_PLACES = 3  # different places with the same initial, which show that it is a side

SIGNS = {"left": 1, "right": -1}
INITIALS = {"l": "left", "r": "right"}
JOINTS = {"elbow", "knee", "ankle"}  # an M beside one of these is its medial marker
# Each landmark of the spine, with the vertebrae that are nearest to it.
VERTEBRAE = {
    "c7": "c5 c6 c7 t1",
    "t2": "t2 t3",
    "t5": "t4 t5 t6",
    "t8": "t7 t8",
    "t10": "t9 t10",
    "t12": "t11 t12 l1",
    "l3": "l2 l3 l4",
    "sacrum": "l5 s1 s2",
}
LANDMARK_OF_VERTEBRA = {vertebra: name for name, vertebrae in VERTEBRAE.items() for vertebra in vertebrae.split()}
VERTEBRA = re.compile(r"(?:^| )p?([ctls])[hv]? (\d+)(?: |$)")  # in the words of C7, TV10 or th12


@dataclass(frozen=True)
class Meaning:
    """What one label says of its marker. It is false if the label says nothing."""

    places: tuple[tuple[str, ...], ...] = ()  # for each word that names any, the places that it may mean
    side: int = 0  # the sign of X: 1 for left, -1 for right, and 0 if it is not said
    facing: str = ""  # a meaning in FACING_WORDS

    def __bool__(self) -> bool:
        return bool(self.places or self.side)


def words_of(label: str) -> tuple[str, ...]:
    """Return a label's words in lower case and without accents. They part at separators, numbers and capitals."""
    plain = unicodedata.normalize("NFKD", label[:LONGEST_LABEL].replace("ß", "ss")).encode("ascii", "ignore").decode()
    return tuple(word.lower() for word in re.findall(r"[A-Z]+[a-z]*|[a-z]+|\d+", plain))


def meanings_of(names: Sequence[str]) -> list[Meaning]:
    """Return what each of one performer's labels says, given without its prefix.

    They are read together, because an L says left only beside an R, and lateral beside an M.
    """
    spellings = {"".join(words_of(name)) for name in names}
    chunked = [_joined_phrases(_with_initial_apart(words_of(name), spellings)) for name in names]
    counts = Counter(chunk for chunks in chunked for chunk in set(chunks))
    shared = {chunk for chunk, count in counts.items() if count >= max(2, SHARED_WORD_SHARE * len(names))}
    readings = [tuple(token for chunk in chunks for token in _tokens(chunk)) for chunks in chunked]
    side_initials = _side_initials(readings)

    meanings = []
    for chunks, tokens in zip(chunked, readings):
        words = _with_letters_read(tokens, spellings)
        # Without a twin, a letter is a side if it stands apart, or if it is an initial that many labels have.
        words += [INITIALS[chunk] for chunk in chunks if chunk in INITIALS and chunk in words and len(chunks) > 1]
        words += [INITIALS[token] for token in tokens[:1] if token in side_initials]
        vertebra = _vertebra(chunks, spellings)
        meanings.append(Meaning(((vertebra,),)) if vertebra else _meaning(words, shared))
    return meanings


def label_meanings(labels: Sequence[str]) -> list[Meaning]:
    """Return what each of a take's labels says of a body. Those with one prefix are read together."""
    columns_by_prefix = defaultdict(list)
    for column, label in enumerate(labels):
        columns_by_prefix[label.rpartition(":")[0]].append(column)
    meanings: dict[int, Meaning] = {}
    for columns in columns_by_prefix.values():
        meanings |= zip(columns, meanings_of([labels[column].rpartition(":")[2] for column in columns]))
    return [meanings[column] for column in range(len(labels))]


def _with_initial_apart(chunks: tuple[str, ...], spellings: Collection[str]) -> tuple[str, ...]:
    """Make a chunk of an initial L or R that has its twin, so that no word can begin with it."""
    if not chunks or len(chunks[0]) < 2 or chunks[0][0] not in INITIALS:
        return chunks
    if _word_by_twin("".join(chunks), 0, spellings) not in SIGNS:
        return chunks
    return (chunks[0][0], chunks[0][1:], *chunks[1:])


def _joined_phrases(chunks: Sequence[str]) -> tuple[str, ...]:
    """Join the neighbours that make one word of the vocabulary, as upper and arm do."""
    joined: list[str] = []
    for chunk in chunks:
        if joined and len(chunk) > 2 and (last := _tokens(joined[-1])[-1]) + chunk in PLACE_WORDS and len(last) > 1:
            joined[-1] += chunk
        else:
            joined.append(chunk)
    return tuple(joined)


@lru_cache(maxsize=4096)
def _entry(word: str) -> str:
    """Return the vocabulary's entry for a word, or nothing."""
    if word in VOCABULARY:
        return word
    return next((f"{stem}*" for stem in STEMS if word.startswith(stem)), "")


@lru_cache(maxsize=4096)
def _tokens(chunk: str) -> tuple[str, ...]:
    """Split a chunk into leading letters, words and trailing letters, at the least cost. An unknown one stays whole."""
    if _entry(chunk):
        return (chunk,)
    shortest = 2 if len(chunk) <= LONGEST_CODE else 3

    def is_word(letters: str) -> bool:
        return len(letters) >= shortest and letters not in WHOLE_WORDS and bool(_entry(letters))

    readings: list[tuple[float, tuple[str, ...]]] = []
    for lead in range(len(chunk)):
        if not LEADING_LETTERS.fullmatch(chunk[:lead]):
            break
        # This is dynamic programming: the fewest words that reach from the leading letters to each position.
        words_up_to: dict[int, tuple[str, ...]] = {lead: ()}
        for end in range(lead + shortest, len(chunk) + 1):
            starts = [start for start in words_up_to if is_word(chunk[start:end])]
            if starts:
                start = min(starts, key=lambda each: len(words_up_to[each]))
                words_up_to[end] = (*words_up_to[start], chunk[start:end])
        for end, words in words_up_to.items():
            trailing = len(chunk) - end
            if not words or (lead > 1 and _entry(words[0]) not in PLACE_WORDS):
                continue
            if trailing <= (2 if len(words[-1]) == 2 else 1):  # a code such as THPA has two
                cost = len(words) + LETTER_COST * (lead + trailing) - INITIAL_DISCOUNT * (chunk[:lead] in INITIALS)
                readings.append((cost, (*chunk[:lead], *words, *chunk[end:])))
    return min(readings, key=lambda reading: reading[0])[1] if readings else (chunk,)


def _with_letters_read(tokens: Sequence[str], spellings: Collection[str]) -> list[str]:
    """Return the tokens, with the word that a letter's twin shows it to stand for in place of that letter."""
    spelling = "".join(tokens)
    words = []
    for token, end in zip(tokens, accumulate(map(len, tokens))):
        twin_word = "" if token in VOCABULARY else _word_by_twin(spelling, end - 1, spellings)
        if len(token) == 1:
            words.append(twin_word or token)
        else:  # the last letter of an unknown word or of a stem's ending may be a side too
            words += [token, twin_word] if twin_word in SIGNS else [token]
    return words


def _word_by_twin(spelling: str, position: int, spellings: Collection[str]) -> str:
    """Return what the letter at that position stands for, if another label differs in that letter alone."""
    for letters, words in TWIN_LETTERS.items():
        for own, other in ((0, 1), (1, 0)):
            twin = spelling[:position] + letters[other] + spelling[position + 1 :]
            if spelling[position] == letters[own] and twin in spellings:
                return words[own]
    return ""


def _side_initials(readings: Sequence[Sequence[str]]) -> set[str]:
    """Return those of L and R that stand before the names of several different places."""
    places: dict[str, set[tuple[str, ...]]] = {initial: set() for initial in INITIALS}
    for tokens in readings:
        named = [PLACE_WORDS[entry] for entry in map(_entry, tokens) if entry in PLACE_WORDS]
        if named and tokens[0] in INITIALS:
            places[tokens[0]].add(named[0])
    return {initial for initial in INITIALS if len(places[initial]) >= FEWEST_ONE_SIDED_PLACES}


def _vertebra(chunks: Sequence[str], spellings: Collection[str]) -> str:
    """Return the landmark of the vertebra that a label names. T1, T2 and T3 together are more likely on a thigh."""
    found = VERTEBRA.search(" ".join(chunks))
    if not found:
        return ""
    others = [_entry(chunk) or chunk for chunk in VERTEBRA.sub(" ", found.string, count=1).split()]
    names_side = any(word in INITIALS or word in SIDE_WORDS for word in others)
    names_other_part = any(VERTEBRAE.keys().isdisjoint(PLACE_WORDS[word]) for word in others if word in PLACE_WORDS)
    if names_side or names_other_part:  # as ForearmL1 does
        return ""
    spelling = "".join(chunks)
    stem = spelling.removesuffix(found[2])
    is_series = all(f"{stem}{number}" in spellings for number in (1, 2, 3))
    letter_position = len(found.string[: found.start(1)].replace(" ", ""))  # of the L in BlockL1
    has_twin = any(_word_by_twin(spelling, position, spellings) in SIGNS for position in (0, letter_position))
    return "" if is_series or has_twin else LANDMARK_OF_VERTEBRA.get(found[1] + found[2], "")


def _meaning(words: Sequence[str], shared: Collection[str]) -> Meaning:
    """Return what one label's words say. `shared` are the words that so many labels have that they tell none apart."""
    entries = [_entry(word) for word in words]
    nouns = [
        number
        for number, word in enumerate(words)
        if not entries[number] and word.isalpha() and len(word) >= SHORTEST_NOUN and word not in shared
    ]
    place_numbers = [number for number, entry in enumerate(entries) if entry in PLACE_WORDS]
    if nouns and place_numbers and nouns[0] < place_numbers[0] and entries[place_numbers[0]] in EVERYDAY_WORDS:
        return Meaning()

    places = [PLACE_WORDS[entries[number]] for number in place_numbers]
    places = [place for place in places if place != ("head",)] or places  # FibulaHead is a bone's head
    if not places and not nouns and set(BACK_WORDS) & set(entries):
        places = [("trunk",)]
    sides = [side for entry in entries for side in SIDE_WORDS.get(entry, ())]
    facings = {facing for entry in entries for facing in FACING_WORDS.get(entry, ())}
    if "m" in words and places and JOINTS.issuperset(places[0]):
        facings.add("medial")
    is_facing_told = places and len(facings) == 1
    return Meaning(tuple(places), SIGNS[sides[0]] if sides else 0, facings.pop() if is_facing_told else "")
