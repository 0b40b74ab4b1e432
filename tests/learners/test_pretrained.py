"""Tiny models and tokenisers, built from configs. Nothing is downloaded."""

import json
import re
import shutil
import string
from dataclasses import replace
from functools import cache
from itertools import islice

import huggingface_hub
import peft
import pytest
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, processors

from csi_theory import Task, open_run
from csi_theory.config.teaching import Teaching
from csi_theory.core.contract import formatter_of
from csi_theory.errors import InputError, RunError
from csi_theory.learners.protocol import WEIGHTS, Machine
from csi_theory.learners.replies import CUT_OFF, REFUSED, Reply, ReplyCache
from csi_theory.learners.teachers import open_teacher
from csi_theory.runs.build import build
from csi_theory.runs.spec import RunSpec
from neural.packing import pack, unpack
from neural.pretrained.base import BaseModel
from neural.pretrained.generation import TextGenerator
from neural.pretrained.learner import _group
from neural.pretrained.prompts import Growth

pytestmark = pytest.mark.usefixtures("no_pictures")

VOCABULARY = ["<pad>", "</s>", "<unk>", *string.ascii_lowercase, " ", "=", ":"]
CHAT = "{% for m in messages %}u:{{ m.content | trim }}</s>{% endfor %}"
CHAT += "{% if add_generation_prompt %}m:{% endif %}"
CONTEXT = 32
TEXT = formatter_of(Task(), ("", ""))
# Labels of one size differ in length, so that a batch is padded.
EXAMPLES = [("ab", "ba"), ("cd", "e"), ("abc", "fga"), ("hij", "j h"), ("abcde", "edcba")]
PROBLEMS, LABELS = map(list, zip(*EXAMPLES, strict=True))
TRAINING = {"train.seed_steps": 70, "train.seed_rate": 0.01, "train.seed_batch": 8}
RUN = {
    "seed_sizes": "3..4",
    "step": 1,
    "rounds": 1,
    "data.seed_examples": 8,
    "data.examples": 4,
    "test.problems": 3,
    "train.seed_steps": 30,
    "train.seed_rate": 0.01,
    "train.steps": 2,
}


def tiny_model(name):
    shared = {"vocab_size": len(VOCABULARY), "eos_token_id": 1, "bos_token_id": 1}
    if name == "t5":
        sizes = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
        more = {"n_positions": CONTEXT, "decoder_start_token_id": 0, "tie_word_embeddings": False}
        model = hf.T5ForConditionalGeneration(hf.T5Config(**shared, **sizes, **more))
        # As in Flan-T5, the output layer has weights of its own, whatever the config says.
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
        return model
    shared |= {"num_hidden_layers": 1, "hidden_size": 32, "num_attention_heads": 2}
    shared |= {"max_position_embeddings": CONTEXT, "initializer_range": 0.2}
    if name == "gpt2":
        return hf.GPT2LMHeadModel(hf.GPT2Config(**shared))
    model = hf.LlamaForCausalLM(hf.LlamaConfig(**shared, intermediate_size=32))
    model.generation_config.update(do_sample=True, temperature=5.0, repetition_penalty=9.0)
    return model


@pytest.fixture(scope="module")
def bases(tmp_path_factory):
    """Only T5's tokeniser ends its text; GPT-2's has no padding, and Llama's pads with its end."""
    root = tmp_path_factory.mktemp("models")
    for name, pad in {"t5": "<pad>", "gpt2": None, "llama": "</s>"}.items():
        numbers = {token: i for i, token in enumerate(VOCABULARY)}
        backend = Tokenizer(models.BPE(numbers, [], unk_token="<unk>"))
        backend.decoder = decoders.Fuse()
        if name == "t5":
            backend.post_processor = processors.TemplateProcessing(
                "$A </s>", special_tokens=[("</s>", 1)]
            )
        tokenizer = hf.PreTrainedTokenizerFast(
            tokenizer_object=backend, eos_token="</s>", unk_token="<unk>", pad_token=pad
        )
        tokenizer.chat_template = CHAT if name == "llama" else None
        tokenizer.save_pretrained(root / name)
        torch.manual_seed(0)
        tiny_model(name).save_pretrained(root / name)
    return root


@pytest.fixture(scope="module")
def experiment(bases, examples):
    def make(name, settings=()):
        settings = {"learner": f"hf:{bases / name}", **TRAINING, **dict(settings)}
        found = build(RunSpec(examples / "reverse.py", settings=settings), Machine("cpu"))
        return found.learner, found.config

    return make


@pytest.fixture(scope="module")
def trained(experiment):
    @cache
    def train(name, rank):
        factory, config = experiment(name, {"pretrained.lora_rank": rank})
        learner = factory.new(config, TEXT, EXAMPLES)
        list(learner.fit([EXAMPLES]))
        return factory, config, learner

    return lambda name, rank=16: train(name, rank)


@pytest.fixture
def command(examples, tmp_path):
    def words(model, *more):
        flags = [f"--set={key}={value}" for key, value in RUN.items()]
        flags += ["--strategy=unfiltered", "--device=cpu", f"--out={tmp_path / 'run'}"]
        return ["run", examples / "reverse.py", f"--learner=hf:{model}", *flags, *more]

    return words


CASES = [("t5", 16), ("gpt2", 16), ("llama", 16), ("gpt2", 0)]


@pytest.mark.parametrize(("name", "rank"), CASES)
def test_it_learns_and_answers_alike_alone_in_a_batch_and_once_loaded(trained, name, rank):
    factory, config, learner = trained(name, rank)
    assert learner.predict(PROBLEMS) == LABELS
    loaded, problems = factory.load(config, TEXT, learner.save()), [*PROBLEMS, "j", "ja", "jihgfed"]
    loaded.use_float64()
    assert [loaded.predict([x])[0] for x in problems] == learner.predict(problems)
    stored = unpack(learner.save()[WEIGHTS])[0]
    assert all(("lora_" in key) == bool(rank) for key in stored)


@pytest.mark.parametrize(("name", "rank"), CASES)
def test_the_export_gives_the_same_answers_in_plain_transformers(trained, tmp_path, name, rank):
    factory, config, learner = trained(name, rank)
    factory.export(config, learner.save(), tmp_path)
    auto = hf.AutoModelForSeq2SeqLM if name == "t5" else hf.AutoModelForCausalLM
    model, tokenizer = auto.from_pretrained(tmp_path), hf.AutoTokenizer.from_pretrained(tmp_path)
    how = json.loads((tmp_path / "prompt.json").read_text())
    assert how == {"prompt": "{problem} =", "chat": name == "llama"}
    for x, label in EXAMPLES:
        prompt = how["prompt"].replace("{problem}", x)
        ids = tokenizer(f"u:{prompt}</s>m:" if how["chat"] else prompt, return_tensors="pt")
        answer = model.generate(**ids)[0, 0 if name == "t5" else ids.input_ids.shape[1] :]
        assert tokenizer.decode(answer, skip_special_tokens=True).strip() == label


@pytest.mark.parametrize("name", ["t5", "gpt2", "llama"])
def test_padding_changes_no_logit(trained, name):
    learner = trained(name)[2]
    pairs = [learner.prompts.pair(*example) for example in EXAMPLES]

    def forward(pairs):
        group = _group((0,), pairs)
        return learner.forward(group.tokens, group.layout)[1:]

    for pair, logits, targets in zip(pairs, *forward(pairs), strict=True):
        assert targets[targets >= 0].tolist() == pair[1]
        alone = forward([pair])[0][0]
        torch.testing.assert_close(logits[targets >= 0], alone, atol=1e-4, rtol=1e-4)


def test_the_loss_is_the_same_a_row_at_a_time(trained, monkeypatch):
    learner = trained("gpt2")[2]
    group = _group((0,), [learner.prompts.pair(x, x) for x in PROBLEMS])
    monkeypatch.setattr("neural.pretrained.learner.LOGITS_AT_ONCE", 1)
    loss, logits, targets = learner.forward(group.tokens, group.layout)
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(logits.mT, targets))


def test_a_checkpoint_resumes_to_the_same_weights(experiment):
    factory, config = experiment("gpt2", {"train.seed_steps": 6, "train.groups": 2})
    whole, resumed = (factory.new(config, TEXT, EXAMPLES) for _ in range(2))
    steps = whole.fit([EXAMPLES])
    list(islice(steps, 3))
    resumed.resume(whole.checkpoint())
    assert list(resumed.fit([EXAMPLES])) == list(steps) == [(4, 6), (5, 6), (6, 6)]
    assert (resumed.save(), resumed.work) == (whole.save(), whole.work)
    assert whole.work.examples_seen == 6 * 8


def test_training_stops_once_the_held_out_examples_are_right(experiment):
    factory, config = experiment("gpt2", {"train.seed_steps": 900, "train.patience": 20})
    learner = factory.new(config, TEXT, EXAMPLES)
    steps = list(learner.fit([EXAMPLES * 7]))
    assert len(steps) < 200 and 1 in [row["held_out"] for row in learner.history]


def test_bf16_keeps_the_trained_weights_in_float32(experiment):
    factory, config = experiment("llama", {"train.seed_steps": 20})
    factory._hardware = replace(factory._hardware, bf16=True)
    learner = factory.new(config, TEXT, EXAMPLES)
    list(learner.fit([EXAMPLES[:1]]))
    dtypes = {(w.requires_grad, w.dtype) for w in learner.model.parameters()}
    assert dtypes == {(True, torch.float32), (False, torch.bfloat16)}
    assert learner.predict(PROBLEMS[:1]) == LABELS[:1]


def test_float64_is_left_to_the_cpu(experiment):
    factory, config = experiment("gpt2")
    on_cpu, elsewhere = factory.new(config, TEXT, []), factory._learner(config, TEXT)
    for learner, dtype in ((on_cpu, torch.float64), (elsewhere, torch.float32)):
        learner.use_float64()
        assert learner.model.dtype == dtype


def test_random_weights_are_drawn_from_the_seed_and_all_stored(experiment):
    def weights(**settings):
        factory, config = experiment("gpt2", {f"pretrained.{k}": v for k, v in settings.items()})
        return unpack(factory.new(config, TEXT, []).save()[WEIGHTS])[0]["transformer.wte.weight"]

    assert weights(random_weights=True).equal(weights(random_weights=True))
    assert not weights(random_weights=True).equal(weights(lora_rank=0))


def test_an_answer_that_does_not_end_is_no_answer(trained, experiment):
    factory, config = experiment("t5", {"pretrained.max_new_tokens": 2})
    learner = factory.load(config, TEXT, trained("t5")[2].save())
    learner.prompts.growth = Growth()  # so that the limit comes as a surprise
    assert learner.predict(["ab", "cd"]) == [None, "e"]


@pytest.mark.parametrize(
    ("name", "example", "message"),
    [
        ("t5", ("ab", "b{a"), "the label 'b{a' does not survive .* gives back 'ba'"),
        ("t5", ("a\nb", "ba"), "the problem 'a.nb' does not survive"),
        ("t5", ("a" * 99 + "~", None), "the problem '…a{30}~' does not survive"),
        ("gpt2", ("ab", "b</s>"), "the label 'b</s>' does not survive"),
        ("llama", (" ab", "ba"), "the chat template alters the problem ' ab'"),
        ("t5", ("a" * 30, "a"), "takes 33 tokens .* holds 32 for each"),
        ("t5", ("a", "a" * 32), "its answer 33, .* holds 32 for each"),
        ("gpt2", ("a" * 15, "a" * 14), "takes 17 tokens and its answer 16, .* 32 for both"),
        ("gpt2", ("a" * 20, None), "takes 22 tokens and its answer about"),
    ],
)
def test_what_would_be_misread_is_refused(trained, name, example, message):
    factory, config, learner = trained(name)
    with pytest.raises(InputError, match=message):
        factory.check_examples(config, TEXT, [*EXAMPLES, example])
    if example[1] is None:
        with pytest.raises(InputError, match=message):
            learner.predict([example[0]])


def test_what_just_fits_is_accepted(trained):
    factory, config, learner = trained("gpt2")
    factory.check_examples(config, TEXT, [("a" * 15, "a" * 13)])
    factory.check_examples(config, TEXT, [("ab", "a"), ("abc", "b"), ("a" * 27, None)])
    assert sum(map(len, learner.prompts.pair("a" * 15, "a" * 13))) == CONTEXT


def test_a_bad_pseudo_label_is_left_out_but_a_bad_true_label_is_refused(experiment, caplog):
    factory, config = experiment("gpt2", {"train.steps": 1})
    learner, bad = factory.new(config, TEXT, EXAMPLES), ("abcdef", "{")
    with pytest.raises(InputError, match="does not survive"):
        next(learner.fit([[*EXAMPLES, bad]]))
    with pytest.raises(RunError, match="none of round 1's labels"):
        next(learner.fit([EXAMPLES, [bad]]))
    next(learner.fit([EXAMPLES, [bad, ("abcdef", "f")]]))
    assert "1 labels of round 1 are left out" in caplog.text


def test_a_run_in_a_folder_named_relatively(csi, refused, command, bases, tmp_path, monkeypatch):
    shutil.copytree(bases / "gpt2", tmp_path / "base")
    monkeypatch.chdir(tmp_path)
    assert csi(*command("base")).status == 0
    run = tmp_path / "run"
    last = (run / "round-01" / WEIGHTS).read_bytes()
    shutil.rmtree(run / "round-01")
    resumed = csi(*command("base"))
    assert "resuming at round 1" in resumed.err and "stored settings" not in resumed.err
    assert (run / "round-01" / WEIGHTS).read_bytes() == last

    monkeypatch.chdir(bases)
    assert csi("predict", run, "abc").out == f"{open_run(run).predict(['abc'])[0]}\n"
    assert "does not survive" in csi("predict", run, "aBc").err
    certified = json.loads(csi("certify", run, "--problems=3", "--json").out)
    assert certified["sizes"][-1]["size"] == "5"
    assert csi("export", run, "--out", tmp_path / "out").status == 0
    assert (tmp_path / "out" / "model" / "model.safetensors").exists()

    shutil.copy(bases / "llama" / "model.safetensors", tmp_path / "base")
    assert "needs its base model unchanged" in refused("predict", run, "abc")
    shutil.rmtree(tmp_path / "base")
    assert f"{tmp_path / 'base'} is not there" in refused("predict", run, "abc")


def test_only_the_same_base_and_adapters_share_a_seed_model(bases, examples):
    def seed(name, **settings):
        settings = {key.replace("_", ".", 1): value for key, value in settings.items()}
        settings["learner"] = f"hf:{bases / name}"
        return build(RunSpec(examples / "reverse.py", settings=settings)).seed_settings()

    assert seed("t5") == seed("t5", strategy="direct", train_rate=0.5, model_width=8)
    for other in (seed("gpt2"), seed("t5", pretrained_lora_rank=2), seed("t5", train_seed_rate=1)):
        assert other != seed("t5")


def test_choosing_the_steps_keeps_the_rates_of_fine_tuning(bases, examples):
    def train(settings):
        settings = {"learner": f"hf:{bases / 't5'}", **settings}
        return build(RunSpec(examples / "reverse.py", settings=settings)).config.train

    chosen = train({"train.seed_steps": 7, "train.steps": 5})
    assert chosen == replace(train({}), seed_steps=7, steps=5, patience=0)


def test_a_dry_run_counts_the_work(csi, command, bases):
    plan = json.loads(csi(*command(bases / "gpt2", "--dry-run", "--json")).out)
    adapters = 16 * ((32 + 96) + (32 + 32) + 2 * (32 + 128))
    assert plan["parameters"] == tiny_model("gpt2").num_parameters() + adapters
    assert (plan["steps"], plan["examples_seen"]) == (32, pytest.approx(32 * 16, abs=2))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--rounds=20", "context holds 32"),
        ("--set=pretrained.max_new_tokens=3", "max_new_tokens is 3"),
        ("--set=pretrained.prompt=reverse", "must hold {problem}"),
        ("--set=voters=3", "voters serves the transformer alone"),
        ("--learner=hf:", "needs a model's name"),
        ("--learner=hf:./nowhere", "is not there"),
    ],
)
def test_a_run_is_refused_before_it_begins(refused, command, bases, tmp_path, flag, message):
    assert message in refused(*command(bases / "gpt2", flag))
    assert not (tmp_path / "run").exists()


def test_models_that_cannot_serve_get_one_line(csi, refused, command, bases, tmp_path):
    folder = shutil.copytree(bases / "gpt2", tmp_path / "base")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"n_layer": 2}))
    assert re.search("error: .* lacks weights .*\n$", csi(*command(folder)).err)
    shutil.rmtree(tmp_path / "run")
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_text("damaged")
    assert re.search("error: .* cannot be loaded: .*\n$", csi(*command(folder)).err)
    shutil.rmtree(tmp_path / "run")
    hf.BertConfig().save_pretrained(folder)
    assert "does not turn text into text" in refused(*command(folder))
    assert "no config.json" in refused(*command(tmp_path))


def test_a_models_own_code_runs_only_when_trusted(
    csi, refused, command, bases, tmp_path, monkeypatch
):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "c"))
    folder, mark = shutil.copytree(bases / "gpt2", tmp_path / "base"), tmp_path / "ran"
    (folder / "own.py").write_text(
        f"from transformers import GPT2Config, GPT2LMHeadModel\nopen({str(mark)!r}, 'w').close()\n"
        "class Config(GPT2Config):\n    model_type = 'own'\n"
        "class Model(GPT2LMHeadModel):\n    config_class = Config\n"
    )
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": classes})
    )
    assert "pass --trust-remote-code" in refused(*command(folder))
    assert not mark.exists()
    assert (
        csi(
            *command(folder, "--trust-remote-code", "--rounds=0", "--set=train.seed_steps=1")
        ).status
        == 0
    )
    assert mark.exists()
    assert "pass --trust-remote-code" in refused("predict", tmp_path / "run", "abc")


def test_a_hub_model_is_pinned_to_its_commit(csi, refused, command, bases, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    assert re.search("some/model .* cannot be downloaded", refused(*command("some/model")))
    repository = tmp_path / "hub" / "models--some--model"
    (repository / "refs").mkdir(parents=True)
    for commit, name in (("a" * 40, "gpt2"), ("b" * 40, "t5")):  # the branch moves on
        shutil.copytree(bases / name, repository / "snapshots" / commit)
        (repository / "refs" / "main").write_text(commit)
        assert csi(*command("some/model", f"--rounds={int(name == 't5')}")).status == 0
    run = open_run(tmp_path / "run")
    assert (run.record.learner["revision"], run.round) == ("a" * 40, 1)


@pytest.fixture
def variant(bases, experiment, tmp_path):
    """Makes a learner from a copy of a base model's folder, which `change` has changed."""

    def make(name, change, settings=()):
        folder = tmp_path / "variant"
        if not folder.exists():
            change(shutil.copytree(bases / name, folder))
        factory, config = experiment(folder, {"train.seed_steps": 2, **dict(settings)})
        factory.check_examples(config, TEXT, EXAMPLES)
        return factory, config, factory.new(config, TEXT, EXAMPLES)

    return make


def with_tokens(*words, **special):
    def change(folder):
        tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        tokenizer.add_tokens(list(words))
        tokenizer.add_special_tokens(special)
        tokenizer.save_pretrained(folder)

    return change


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_a_pad_token_without_an_embedding_is_not_used(variant, trained, name):
    *_, learner = variant(name, with_tokens(pad_token="[PAD]"))
    learner.load(trained(name)[2].save())
    assert learner.predict(PROBLEMS) == LABELS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            with_tokens("cd"),
            "no embedding for the token 'cd' in 'cd'; call resize_token_embeddings",
        ),
        (with_tokens(eos_token="[END]"), "no eos_token with an embedding"),
    ],
)
def test_any_other_token_without_an_embedding_is_named(variant, change, message):
    with pytest.raises(InputError, match=message):
        variant("gpt2", change)


@pytest.mark.parametrize("rank", [16, 0])
def test_an_adapter_beside_the_weights_is_used_and_exported(variant, bases, tmp_path, rank):
    plain = hf.AutoModelForCausalLM.from_pretrained(bases / "llama")
    lora = peft.LoraConfig(r=2, target_modules=["v_proj"], init_lora_weights=False)
    tokens = torch.tensor([[3, 4, 5]])
    before = plain(tokens).logits
    adapted = peft.get_peft_model(plain, lora)
    expected = adapted(tokens).logits
    assert not expected.allclose(before, atol=0.01)

    factory, config, learner = variant(
        "llama", adapted.save_pretrained, {"pretrained.lora_rank": rank}
    )
    torch.testing.assert_close(learner.model(tokens).logits, expected, atol=1e-4, rtol=1e-4)
    list(learner.fit([EXAMPLES]))
    factory.export(config, learner.save(), tmp_path / "out")
    exported = hf.AutoModelForCausalLM.from_pretrained(tmp_path / "out")(tokens).logits
    torch.testing.assert_close(exported, learner.model(tokens).logits, atol=1e-4, rtol=1e-4)
    factory.found = {**factory.found, "merge_adapter": False}
    as_stored_runs_did = factory.new(config, TEXT, EXAMPLES)
    torch.testing.assert_close(as_stored_runs_did.model(tokens).logits, before)


@pytest.mark.parametrize(
    "stray", ["<unk>", "<pad>", None], ids=["unk", "pad", "past-the-tokeniser"]
)
def test_a_token_that_is_not_text_makes_an_answer_no_label(trained, stray):
    prompts, a, b, end = trained("t5")[2].prompts, 3, 4, 1
    token = VOCABULARY.index(stray) if stray else len(VOCABULARY)
    assert prompts.read([a, b, end, token]) == "ab"
    assert prompts.read([a, token, b, end]) is None


def test_a_chat_template_is_given_a_fixed_date(variant, tmp_path):
    def dated(folder):
        (folder / "chat_template.jinja").write_text("{{ strftime_now('%a %b') | lower }}" + CHAT)

    factory, config, learner = variant("llama", dated)
    assert learner.base.decode(learner.prompts.pair("ab", "ba")[0]) == "fri julu:ab =m:"
    factory.export(config, learner.save(), tmp_path / "out")
    assert BaseModel(str(tmp_path / "out"), "", False).in_chat("ab") == "fri julu:ab</s>m:"


def with_chat_and_no_start_token(folder):
    (folder / "chat_template.jinja").write_text(CHAT)
    for name in ("config.json", "generation_config.json"):
        stated = json.loads((folder / name).read_text())
        stated |= {"decoder_start_token_id": None, "bos_token_id": 2}
        (folder / name).write_text(json.dumps(stated))


def test_an_encoder_decoder_is_asked_as_transformers_asks_it(variant, tmp_path):
    factory, config, learner = variant("t5", with_chat_and_no_start_token)
    folder = tmp_path / "variant"
    model, tokenizer = hf.AutoModelForSeq2SeqLM.from_pretrained(folder), learner.base.tokenizer
    generator, replies = TextGenerator(str(folder), Teaching(max_tokens=4), Machine("cpu")), {}
    generator.ask(PROBLEMS, replies.__setitem__)
    for x in PROBLEMS:
        turn = [{"role": "user", "content": x}]
        inputs = tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**inputs, max_new_tokens=4)[0].tolist()
        assert tokens[0] == 2
        assert replies[x].text == learner.base.read(tokens[1:], [1]).text
        assert replies[x].prompt_tokens == inputs["input_ids"].shape[1]

    def asked(files):
        loaded = factory.load(config, TEXT, files)
        return loaded.prompts.chat, loaded.model.generation_config.decoder_start_token_id

    assert asked(learner.save()) == (True, 2)
    trained_from_padding = {WEIGHTS: pack(learner.weights, {"growth": Growth()})}
    assert asked(trained_from_padding) == (False, 0)
    assert asked(factory.load(config, TEXT, trained_from_padding).save()) == (False, 0)


SMALL = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "eos_token_id": 1,
}


@pytest.mark.parametrize("rank", [16, 0])
def test_a_mixture_of_experts_trains_and_answers_in_float64(variant, rank):
    sizes = {"num_attention_heads": 2, "num_key_value_heads": 2, "moe_intermediate_size": 16}
    config = hf.Qwen3MoeConfig(**SMALL, **sizes, num_experts=4, num_experts_per_tok=2)
    change = hf.Qwen3MoeForCausalLM(config).save_pretrained
    settings = {"pretrained.lora_rank": rank, "train.seed_steps": 30}
    *_, learner = variant("gpt2", change, settings)
    list(learner.fit([EXAMPLES[:1]]))
    learner.use_float64()
    assert learner.predict(PROBLEMS[:1]) == LABELS[:1]


def test_a_model_that_takes_no_adapters_says_so_and_trains_without(variant):
    change = hf.MambaForCausalLM(hf.MambaConfig(**SMALL, state_size=2)).save_pretrained
    with pytest.raises(
        InputError, match=r"takes no LoRA adapters, so set pretrained\.lora_rank = 0"
    ):
        variant("gpt2", change)
    *_, learner = variant("gpt2", change, {"pretrained.lora_rank": 0, "train.seed_steps": 30})
    list(learner.fit([EXAMPLES[:1]]))
    learner.use_float64()
    assert learner.predict(PROBLEMS[:1]) == LABELS[:1]


def test_frozen_embeddings_are_neither_trained_nor_stored(experiment):
    settings = {"pretrained.lora_rank": 0, "pretrained.train_embeddings": False}
    factory, config = experiment("t5", settings)
    stored = unpack(factory.new(config, TEXT, EXAMPLES).save()[WEIGHTS])[0]
    every = {name for name, _ in tiny_model("t5").named_parameters()}
    assert every - {*stored} == {"shared.weight", "lm_head.weight"}


@pytest.mark.parametrize(
    ("capable", "narrowest", "precision"),
    [(True, 32, "bf16"), (False, 32, "float32"), (True, 64, "float32")],
)
def test_a_processor_computes_in_bf16_where_that_gains(
    experiment, monkeypatch, capable, narrowest, precision
):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: capable)
    monkeypatch.setattr("neural.pretrained.base.NARROWEST_IN_BF16", narrowest)
    factory, config = experiment("t5")
    assert precision in factory.hardware(config)
    assert factory.new(config, TEXT, []).hardware.bf16 == (precision == "bf16")


@pytest.mark.parametrize("name", ["t5", "llama"])
def test_a_published_model_replies_or_is_cut_off(trained, tmp_path, name):
    factory, config, learner = trained(name)
    factory.export(config, learner.save(), tmp_path)
    generator = TextGenerator(str(tmp_path), Teaching(max_tokens=4), Machine("cpu"))
    replies = {}
    generator.ask([f"{x} =" for x in PROBLEMS], replies.__setitem__)
    found = [replies[f"{x} ="][:2] for x in PROBLEMS]
    assert found == [*((label, "") for label in LABELS[:4]), ("edcb", CUT_OFF)]
    generator.ask(["a" * 40], replies.__setitem__)
    assert replies["a" * 40].failure == REFUSED


def test_model_folders_of_one_name_do_not_share_replies(bases, tmp_path):
    def teacher(folder):
        return open_teacher(f"hf:{folder}", Task(), Teaching(4), Machine("cpu"), tmp_path / "cache")

    a, b = (shutil.copytree(bases / "gpt2", tmp_path / name / "model") for name in "ab")
    tiny_model("gpt2").save_pretrained(b)
    first = teacher(a)
    ReplyCache(tmp_path / "cache", first._model.origin).add("ab", Reply("ba"))
    assert first.predict(["ab"]) == teacher(bases / "gpt2").predict(["ab"]) == ["ba"]
    assert teacher(b).requests(["ab"]) == ["ab"]


def test_generation_halves_its_batch_until_it_fits_in_memory(bases, monkeypatch):
    generator = TextGenerator(str(bases / "t5"), Teaching(max_tokens=4), Machine("cpu"))
    whole, halved, sizes = {}, {}, []
    generator.ask(PROBLEMS, whole.__setitem__)
    generate = generator._model.generate

    def with_little_memory(input_ids, **more):
        sizes.append(len(input_ids))
        if len(input_ids) > 2:
            raise torch.OutOfMemoryError
        return generate(input_ids=input_ids, **more)

    monkeypatch.setattr(generator._model, "generate", with_little_memory)
    generator.ask(PROBLEMS, halved.__setitem__)
    assert halved == whole and sizes[:2] == [5, 2]
