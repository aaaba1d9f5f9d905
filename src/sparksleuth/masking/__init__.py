"""The one place that knows what a secret is, and what makes log text safe to show.

What is withheld, by where it stands:

- Environment and header settings (`spark.executorEnv.*`, `*.driverEnv.*`, `*.header.*` and their like): every
  value, unless the name is known to be harmless, as `PYTHONPATH` and `Content-Type` are.
- `OPTIONS`, `TBLPROPERTIES`, `CREDENTIAL`, options in plans, connection strings, `--flag value` in commands,
  a map of HTTP headers, an `X-` header and a URL's query: every value, unless the name is known to be
  harmless (`path`, `dbtable`, `page`) or the value is a switch, a small number, a size or a date.
- Settings, `SET` and `-Dname=value`: the same outside the namespaces of Spark, Hadoop and the JVM. Inside
  them, also a value that looks like a random token.
- `aes_encrypt`, `aes_decrypt`, and functions named for HMAC or encryption: the key and the arguments beside
  it, also as hex and in column names.
- A column named like a secret: the literal that it is made of, or compared with.
- Map and struct literals: the values, if a key names a secret or an `X-` header. A plan prints a constant
  struct like an array, without its field names, so either is withheld where it is a column or a Python UDF's
  argument.
- The value of a secret setting, anywhere else in the run: from 5 characters on, except common ones such as
  `false` and `spark`, paths and classes. Of a setting that is withheld only for its unknown name, what looks
  like a token: 8 letters and digits in a row, with some of each.
- Any text: `password=...` and the like, URL credentials, authorization headers, private keys, passwords given
  to curl, mysql and beeline, Slack webhooks, and AWS, GitHub and JWT tokens by their shape.
- A sentence such as "the password is ...": the word after it, unless that only describes the password.
- What a text log prints beside a secret's name, anywhere else in the application's logs.
"""

from sparksleuth.masking.display import clean, cleaned, fenced, printable
from sparksleuth.masking.known import KnownSecrets, secrets_in_setting
from sparksleuth.masking.names import is_secret_setting
from sparksleuth.masking.printed import SECRET_LINE_HINTS, clean_log, secrets_in_lines
from sparksleuth.masking.spans import REDACTED
from sparksleuth.masking.text import mask_text, shown_setting

__all__ = [
    "REDACTED",
    "SECRET_LINE_HINTS",
    "KnownSecrets",
    "clean",
    "clean_log",
    "cleaned",
    "fenced",
    "is_secret_setting",
    "mask_text",
    "printable",
    "secrets_in_lines",
    "secrets_in_setting",
    "shown_setting",
]
