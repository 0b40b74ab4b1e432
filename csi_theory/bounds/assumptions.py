"""What the bounds assume, under the names that every output uses."""

ASSUMPTIONS = {
    "pointwise": "the noise bound holds at EVERY input. A deterministic model's average error"
    " does not give this; sampled outputs or random splits can. Over many rounds, each round's"
    " error must act in this way too.",
    "average": "the noise bound holds on average, so any labeller will do.",
    "independent": "as pointwise, and the parts and the rule err independently.",
    "throughout": "the class holds the target, the learner is ERM on one round's i.i.d. accepted"
    " examples, eps and xi are measured after filtering, and errors are on accepted inputs.",
}
