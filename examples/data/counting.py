"""Write object-counting questions in the wording of BIG-Bench Hard: python counting.py FOLDER

questions.txt holds the unlabelled questions. validation.csv holds others, with their answers, for
choosing prompts and settings. No published question is read.
"""

import csv
import sys
from pathlib import Path
from random import Random

NOUNS = {
    "fruits": """apple apricot banana blackberry blueberry cherry coconut fig grape grapefruit kiwi
        lemon lime mango melon nectarine orange papaya peach pear pineapple plum raspberry
        strawberry tangerine""",
    "vegetables": """artichoke beet cabbage carrot cauliflower cucumber eggplant leek onion parsnip
        potato pumpkin radish shallot turnip yam zucchini clove_of_garlic head_of_broccoli
        head_of_lettuce stalk_of_celery""",
    "animals": """bear camel cat chicken cow deer dog donkey duck elephant fish fox frog goat horse
        lion monkey mouse owl pig rabbit sheep snail snake tiger turtle""",
    "musical instruments": """accordion banjo bassoon cello clarinet drum flute guitar harmonica
        harp oboe piano saxophone tambourine trombone trumpet tuba ukulele violin xylophone""",
    "objects": """bed bicycle bookcase car chair clock couch desk dresser fridge kettle lamp
        microwave mirror oven pillow rug sink sofa stool stove table television toaster umbrella""",
}
PLURALS = {"deer": "deer", "fish": "fish", "mouse": "mice", "sheep": "sheep", "potato": "potatoes"}
NUMBERS = {1: "a", 2: "two", 3: "three", 4: "four", 5: "five"}
WEIGHTS = [70, 12, 8, 5, 5]
QUESTIONS = {2: 1500, 3: 750, 4: 750} | dict.fromkeys(range(5, 13), 400)  # by the number of items


def plural(word):
    if word.endswith(("ch", "sh", "x")) and word not in PLURALS:
        return word + "es"
    return PLURALS.get(word, word.replace("rry", "rrie") + "s")


def item(count, noun):
    first, *rest = noun.split("_")
    if count > 1:
        return " ".join([NUMBERS[count], plural(first), *rest])
    vowel = first[0] in "aeiou" and first != "ukulele"
    return " ".join(["an" if vowel else "a", first, *rest])


def question(size, rng):
    """A question and its answer. Some of its items are of other kinds, unless it counts objects."""
    kind = rng.choice(list(NOUNS))
    share = 0 if kind == "objects" else rng.choice([0, 0.3, 0.6])
    others = sum(rng.random() < share for _ in range(size))
    wanted = rng.sample(NOUNS[kind].split(), size - others)
    elsewhere = [noun for name in NOUNS if name != kind for noun in NOUNS[name].split()]
    nouns = rng.sample(wanted + rng.sample(elsewhere, others), size)
    counts = dict(zip(nouns, rng.choices(list(NUMBERS), WEIGHTS, k=size), strict=True))
    *items, last = [item(count, noun) for noun, count in counts.items()]
    text = f"I have {', '.join(items)}, and {last}. How many {kind} do I have?"
    return text, sum(counts[noun] for noun in wanted)


def main(folder):
    rng = Random(100)
    validation = dict(question(size, rng) for size in range(2, 13) for _ in range(15))
    drawn = dict(question(size, rng) for size, count in QUESTIONS.items() for _ in range(count))
    folder.mkdir(parents=True, exist_ok=True)
    lines = [f"{text}\n" for text in drawn if text not in validation]
    (folder / "questions.txt").write_text("".join(lines), encoding="utf-8")
    with (folder / "validation.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("problem", "label"), *validation.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
