import pytest

from csi_theory import Task
from csi_theory.config.keys import Config
from csi_theory.config.learners import Model, Train
from csi_theory.core.contract import formatter_of
from csi_theory.errors import InputError
from neural.codecs import characters
from neural.codecs.characters import WordCodec
from neural.hardware import choose_hardware
from neural.learner import Transformer

TEXT = formatter_of(Task())
EXAMPLES = [("walk twice", "WALK WALK"), ("jump left", "TURN_LEFT JUMP"), ("走 é", "\ue002 =")]


@pytest.fixture
def codec():
    return WordCodec(Model(), TEXT, **WordCodec.survey(TEXT, EXAMPLES))


@pytest.mark.parametrize(("x", "label"), EXAMPLES)
def test_a_word_is_one_token_and_is_read_back(codec, x, label):
    tokens = codec.encode([codec.prompt(x) + codec.answer(x, label)])
    assert tokens.shape == (1, 1 + 2 + 1 + 2 + 1)
    assert codec.read(x, codec.decode(tokens[:, 4:])[0]) == label


def test_any_white_space_parts_words(codec):
    assert codec.prompt(" walk\t\u00a0twice\n") == codec.prompt("walk twice")


def test_an_unseen_word_is_named_and_is_never_an_answer(codec):
    assert (codec.unseen("walk left"), codec.unseen("walk lefty")) == ("", "words")
    assert codec.read("walk", codec.answer("walk", "WALK RUN")) is None


def test_too_many_words_are_refused(monkeypatch):
    monkeypatch.setattr(characters, "MOST_TOKENS", 10)
    with pytest.raises(InputError, match="11 words; the limit is 10"):
        WordCodec.survey(TEXT, EXAMPLES)


def test_a_model_of_words_learns_and_keeps_its_vocabulary():
    train = Train(seed_steps=40, seed_batch=3, groups=3, warmup=1)
    config, cpu = (
        Config(model=Model("words", layers=1, width=32), train=train),
        choose_hardware("cpu"),
    )
    learner = Transformer.new(config, TEXT, EXAMPLES, cpu)
    list(learner.fit([EXAMPLES]))
    loaded = Transformer.load(config, TEXT, *learner.save().values(), cpu)
    assert loaded.predict([x for x, _ in EXAMPLES]) == [label for _, label in EXAMPLES]
