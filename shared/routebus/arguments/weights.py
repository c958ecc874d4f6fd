"""The weight of each piece of evidence. scripts/fit_arguments.py writes this file."""

WEIGHTS = {
    "after_of_other": -0.5, "agent": 2.6, "agent_elsewhere": -1.8, "all_words": 0.6, "assigned": 2.0,
    "beside_pair": -2.7, "changed": 5.1, "count": 2.0, "counted_id": -0.5, "described": 1.8,
    "described_after": 2.2, "described_nearby": 0.1, "echo": -2.5, "echo_in_part": -2.7,
    "echo_offered": -2.7, "everyday": -2.0, "example": 4.4, "excluded": 2.8, "extended": -2.3,
    "filler": -1.9, "fits_exactly": 0.7, "fits_fairly": -1.5, "fits_well": -0.6, "flag": 0.8,
    "flag_named": 2.0, "flag_part": 0.8, "flag_stated": 2.0, "governed": 0.4, "in_a_name": -2.8,
    "in_order": 3.0, "in_text": -2.0, "introduces": -1.5, "json": 1.8, "known_place": 0.6, "label": 3.2,
    "label_after": 3.6, "label_in_run": 2.3, "label_inside": 3.4, "label_nearby": 1.8,
    "label_of_other": -1.9, "label_shared": 0.6, "leading": 0.5, "list": 1.4, "misfit": -2.7, "named": 3.3,
    "named_loosely": 0.7, "not_a_folder": -2.9, "one_of_list": -2.5, "only_fit": 1.1, "only_left": 2.5,
    "opening": -2.0, "option": 4.1, "option_part": 1.5, "ordinal": 0.0, "part": -1.2, "phrase": -1.0,
    "piece": 0.2, "place_elsewhere": -2.2, "possessor": 3.3, "preposition": 0.6, "principal": 2.1,
    "quoted": 0.6, "region": 3.5, "region_split": -1.0, "relative": -1.9, "required": 0.8,
    "run_of_other": -1.0, "said": 2.0, "searched": 3.1, "side_agrees": 1.9, "side_differs": -5.1,
    "single": -1.8, "spelled": -1.9, "subject": 2.5, "trimmed": -0.5, "uncut": 0.1, "unit_agrees": 2.0,
    "unit_differs": -3.7, "unit_unasked": -0.7, "verb_object": 0.1, "verbal": -1.9,
}  # fmt: skip
