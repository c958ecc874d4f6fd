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
    "plural": 0.2,
}

# A route's score is the sum of its signals, each times its weight.
SCORE = {
    "lexical": {
        "terms": 3.54,
        "name": 2.65,
        "summary": 2.36,
        "field": 1.38,
        "action": 0.6,
        "other_action": -2.76,
        "unasked_write": -0.12,
        "values_fit": 1.2,
        "values_lacking": -1.83,
        "values_unused": -1.45,
        "search": 0.71,
        "own": 1.28,
        "variant": -2.0,
    },
    "hybrid": {
        "terms": 2.52,
        "name": 1.91,
        "summary": 1.73,
        "field": 1.56,
        "action": 0.44,
        "other_action": -2.71,
        "unasked_write": -0.03,
        "values_fit": 1.21,
        "values_lacking": -1.61,
        "values_unused": -1.42,
        "search": 0.34,
        "own": 1.51,
        "meaning": 8.76,
        "variant": -2.0,
    },
}

# Confidence is the logistic function of the same kind of sum, over what is known of the best route.
CONFIDENCE = {
    "lexical": {
        "bias": -0.85,
        "strength": 1.47,
        "explained": 0.74,
        "titled": 1.05,
        "unknown": -1.3,
        "unheld": -0.07,
        "lead": 0.65,
        "size": 0.06,
        "name": -0.16,
        "summary": 0.11,
        "action": 1.0,
        "other_action": -2.37,
        "unasked_write": -0.68,
        "values_fit": -0.35,
        "values_lacking": -0.58,
        "values_unused": -0.23,
        "field": 0.66,
    },
    "hybrid": {
        "bias": -2.44,
        "strength": 0.39,
        "explained": 1.06,
        "titled": 1.04,
        "unknown": -2.07,
        "unheld": 0.27,
        "lead": 0.51,
        "size": -0.02,
        "name": -0.29,
        "summary": -0.27,
        "action": 1.26,
        "other_action": -2.67,
        "unasked_write": -0.64,
        "values_fit": -0.24,
        "values_lacking": -0.43,
        "values_unused": 0.16,
        "field": 0.14,
        "meaning": 3.2,
        "mtop": 2.13,
        "mfar": 1.46,
    },
}

THRESHOLD = {"lexical": 0.3, "hybrid": 0.3}
