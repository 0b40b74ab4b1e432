"""The contract (`Task`, `Rule`, `Learner`) and Algorithm 1."""
