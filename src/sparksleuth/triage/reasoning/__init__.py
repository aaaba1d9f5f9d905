"""From the entries of all logs to one verdict. Nothing here reads or writes.

`attempts` separates the tries of a run. For each, `timeline` sets aside what the driver's `progress` left
behind, `outcome` gathers the signs that it failed, and `verdict` weighs them; `endings` picks the error that
ended it, and `causes` follows that back among the `suspects`.
"""
