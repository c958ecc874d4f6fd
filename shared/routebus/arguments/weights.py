"""The weight of each piece of evidence, in log odds."""

WEIGHTS = {
    "fits_exactly": 1.0, "fits_well": -1.0, "fits_fairly": -2.0, "misfit": -4.0,
    "option": 2.0, "option_part": 0.0, "example": 1.5, "json": 1.0, "flag": 0.0,
    "flag_stated": 5.0, "flag_named": 1.5, "flag_part": -0.5,
    "required": 1.5, "in_order": 1.5, "only_fit": 1.5, "only_left": 1.0, "leading": 0.8, "governed": 0.5, "run_of_other": -1.0,
    "assigned": 2.0, "label": 3.0, "label_in_run": 3.0, "label_shared": 1.5, "label_nearby": 1.0,
    "label_after": 2.5, "label_inside": 1.5, "label_of_other": -2.0, "after_of_other": -1.0,
    "described": 1.2, "described_nearby": 0.4, "described_after": 1.2, "named": 2.0, "named_loosely": 0.5,
    "preposition": 1.0, "side_agrees": 1.5, "side_differs": -2.0,
    "unit_agrees": 2.0, "unit_differs": -2.5, "unit_unasked": -0.5, "count": 1.5, "counted_id": -1.0,
    "known_place": 1.0, "place_elsewhere": -1.0, "region": 1.5, "region_split": -1.0,
    "list": 2.0, "single": -0.5, "one_of_list": -2.0,
    "quoted": 1.5, "phrase": -0.5, "piece": -0.3, "verbal": -1.5, "opening": -3.0, "trimmed": -0.5, "extended": -1.0,
    "spelled": -0.5, "ordinal": -1.0, "filler": -2.5, "part": -0.5, "relative": -0.5,
    "echo": -3.0, "echo_offered": -0.5, "echo_in_part": -1.0,
}
