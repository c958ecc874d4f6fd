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
        "name": 2.05,
        "summary": 2.25,
        "unsaid": -0.49,
        "field": 1.71,
        "action": 0.58,
        "other_action": -2.84,
        "unasked_write": -0.37,
        "many": 1.5,
        "values_fit": 1.27,
        "values_lacking": -1.66,
        "values_unused": -1.15,
        "search": 0.71,
        "own": 1.43,
        "variant": -2.0,
    },
    "hybrid": {
        "terms": 2.37,
        "name": 1.35,
        "summary": 1.56,
        "unsaid": -0.44,
        "field": 2.04,
        "action": 0.44,
        "other_action": -2.81,
        "unasked_write": -0.23,
        "many": 1.17,
        "values_fit": 1.34,
        "values_lacking": -1.37,
        "values_unused": -1.11,
        "search": 0.19,
        "own": 1.58,
        "meaning": 2.55,
        "nearness": 4.35,
        "variant": -2.0,
    },
}

# Confidence is the logistic function of the same kind of sum, over what is known of the best route.
CONFIDENCE = {
    "lexical": {
        "bias": 0.05,
        "strength": 1.18,
        "mutual": 3.19,
        "unknown": -2.33,
        "lead": 0.67,
        "other_action": -4.5,
        "unasked_write": -1.31,
        "field": 1.87,
    },
    "hybrid": {
        "bias": -1.79,
        "strength": 0.66,
        "meaning": 5.81,
        "mutual": 2.9,
        "unknown": -1.52,
        "lead": 0.41,
        "other_action": -5.15,
        "unasked_write": -1.33,
        "field": 1.41,
    },
}

THRESHOLD = {"lexical": 0.3, "hybrid": 0.3}
