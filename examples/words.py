"""Reverse a list of English words. No word of a test problem is ever trained on."""

from csi_theory import Rule, Task

WORDS = """
act actor age agent album angel anger apple arm art baby back bag ball band bank bar bath bay beach
bed beef beer bell belt bike bill bird board boat body bolt bone book boss bowl boy brain bread
brick bride bus cabin cable camp candy cap car card case cash cat chain chair chef child city class
clay clock club coach coal coast coat code coin cook court cow cream crew crop crowd crown cup day
deck desk dirt dish dog door dream drill drum duck dust earth edge egg eye fan farm fence field film
fire fish flag food foot frame fruit fuel game gas gate girl glass goal goat gold golf grain grass
guest hair hall hand head heart heat hill home honey horse hotel hour house idea iron job juice jury
key knee knife lady lake land law lawn leaf leg lemon lens life line list lock lunch mail map mask
meal menu metal milk mill money moon motor mouse music nail name neck nest night nose note ocean oil
onion oven page paint panel paper party path pearl pen phone piano pie pilot pizza plan plant plate
pool pork port pot queen race radio rail rain rice river road roof room rope rose salad salt sauce
sea seed sheep shelf shell ship shirt shoe shop sign silk sink skin sky smile snow soap soil song
soup spoon stage star steam steel storm stove sugar suit sun sword table tail tape tea team tent
tide tile tire tool tower town trail train tree truck tube uncle voice wall water wave week wheat
wheel wife wine wire wood wool word yard year youth
"""
TEST = WORDS.split()[::5]
TRAIN = [word for word in WORDS.split() if word not in TEST]


class ReverseWords(Task):
    def sample(self, size, rng, words=TRAIN):
        return " ".join(rng.sample(words * (1 + size // len(words)), size))

    def sample_test(self, size, rng):
        return self.sample(size, rng, TEST)

    def solve(self, x):
        return " ".join(reversed(x.split()))

    def size(self, x):
        return len(x.split())


class Halves(Rule):
    def split(self, x, rng):
        words = x.split()
        return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])

    def accept(self, parts, labels):
        return [sorted(x.split()) for x in parts] == [sorted(y.split()) for y in labels]

    def combine(self, parts, labels):
        return f"{labels[1]} {labels[0]}"
