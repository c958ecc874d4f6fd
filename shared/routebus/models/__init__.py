"""Everything that runs or calls a model: encoders, chat clients, decision backends and the model analyzer."""
