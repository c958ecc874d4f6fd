"""Conclusions from the audit log and labelled cases: verify, replay, what-if, reports and evaluation."""
