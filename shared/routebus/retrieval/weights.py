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
        "terms": 3.46,
        "name": 2.8,
        "summary": 2.52,
        "field": 1.34,
        "action": 0.68,
        "other_action": -2.82,
        "unasked_write": -0.32,
        "many": 1.7,
        "values_fit": 1.26,
        "values_lacking": -1.77,
        "values_unused": -1.18,
        "search": 0.72,
        "own": 1.5,
        "variant": -2.0,
    },
    "hybrid": {
        "terms": 2.28,
        "name": 1.99,
        "summary": 1.73,
        "field": 1.93,
        "action": 0.52,
        "other_action": -2.8,
        "unasked_write": -0.22,
        "many": 1.37,
        "values_fit": 1.38,
        "values_lacking": -1.44,
        "values_unused": -1.18,
        "search": 0.23,
        "own": 1.77,
        "meaning": 2.6,
        "nearness": 4.29,
        "variant": -2.0,
    },
}

# Confidence is the logistic function of the same kind of sum, over what is known of the best route.
CONFIDENCE = {
    "lexical": {
        "bias": -0.02,
        "strength": 1.54,
        "mutual": 2.84,
        "unknown": -2.5,
        "lead": 0.62,
        "other_action": -4.76,
        "unasked_write": -1.36,
        "field": 2.15,
    },
    "hybrid": {
        "bias": -3.44,
        "terms": 1.01,
        "meaning": 5.54,
        "mutual": 2.58,
        "unknown": -1.41,
        "lead": 0.4,
        "action": 0.94,
        "other_action": -4.93,
        "unasked_write": -0.99,
        "field": 1.15,
    },
}

THRESHOLD = {"lexical": 0.3, "hybrid": 0.3}
