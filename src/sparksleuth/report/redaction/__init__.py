"""The one redactor. It is safe by default: text stays only so far as it is known to be ours or Spark's.

`fields` says what a field's name tells about its text, `names` what the runs call things, `vocabulary`
what may stay, and `sentences` puts the three together for text that mixes our words with a log's.
"""

from sparksleuth.report.redaction.messages import role_error, without_typed
from sparksleuth.report.redaction.redactor import Redactor

__all__ = ["Redactor", "role_error", "without_typed"]
