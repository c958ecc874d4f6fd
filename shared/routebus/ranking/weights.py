"""Every number that ranking takes from data. `scripts/fit_ranking.py` fits and validates them."""

# How much one occurrence of a term counts in each part of an endpoint.
FIELDS = {
    "name": 1.0,
    "path": 0.7,
    "group": 0.6,
    "tool": 0.2,
    "summary": 1.4,
    "description": 0.5,
    "parameters": 1.0,
    "parameter_notes": 0.4,
    "choices": 1.4,
    "outputs": 0.35,
    "output_notes": 0.2,
    "taught": 1.4,
}

# How much a term counts for each way in which a request can hold it; a plain word counts 1.
ROLES = {
    "name": 1.0,
    "verb": 0.65,
    "shape": 0.65,
    "common": 0.4,
    "value": 0.4,
    "number": 0.25,
    "related": 0.3,
    "prefix": 0.2,
    "pair": 0.5,
}

# A route's score is the sum of its signals, each times its weight.
SCORE = {
    "lexical": {
        "terms": 3.55,
        "name": 2.04,
        "summary": 2.27,
        "unsaid": -0.48,
        "field": 1.71,
        "action": 0.58,
        "other_action": -2.84,
        "unasked_write": -0.37,
        "many": 1.51,
        "values_fit": 1.27,
        "values_lacking": -1.65,
        "values_unused": -1.15,
        "search": 0.71,
        "own": 1.48,
        "variant": -2.0,
    },
    "hybrid": {
        "terms": 2.37,
        "name": 1.34,
        "summary": 1.59,
        "unsaid": -0.43,
        "field": 2.04,
        "action": 0.44,
        "other_action": -2.81,
        "unasked_write": -0.23,
        "many": 1.18,
        "values_fit": 1.34,
        "values_lacking": -1.36,
        "values_unused": -1.11,
        "search": 0.19,
        "own": 1.63,
        "meaning": 2.55,
        "nearness": 4.36,
        "variant": -2.0,
    },
}

# Confidence is the logistic function of the same kind of sum, over what is known of the best route.
CONFIDENCE = {
    "lexical": {
        "bias": 0.27,
        "strength": 1.15,
        "mutual": 3.29,
        "unknown": -2.55,
        "lead": 0.65,
        "other_action": -2.42,
        "field": 1.7,
        "unconfirmed": -1.86,
    },
    "hybrid": {
        "bias": -1.61,
        "strength": 0.59,
        "meaning": 6.68,
        "mutual": 2.92,
        "unknown": -1.91,
        "lead": 0.32,
        "other_action": -2.36,
        "field": 1.18,
        "unconfirmed": -2.65,
    },
}

THRESHOLD = {"lexical": 0.35, "hybrid": 0.4}
