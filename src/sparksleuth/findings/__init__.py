"""The checks. One module is one finding type: its logic, its thresholds and, in its docstring, its
explanation. `catalogue` lists them and `checks` runs them. Nothing here does I/O.

What holds for all of them:

- A threshold that is a share is of the busy time, for a whole family of stages. Where the time is spread over
  more than 50 families, as on a server, a floor is a share of 50 usual ones, or of 200 s if that is more.
  Bands stay shares of the whole.
- `skew`, `straggler`, `retryWaste`, `pythonUdf`, `nestedLoopJoin` and too few tasks are also reported below
  their floors in bytes or seconds, when the replay saves two seconds in a round and a fifth of the busy time;
  `underBroadcast`, from a twentieth. `cachingOpportunity`, `schemaInference`, `unusedTables`, `actionInLoop`,
  `collectedRows` and `largePlan` count from two seconds and a twentieth, and too few tasks from a tenth.
- A stream is judged on all its batches, and on its latest: the last quarter, the last quarter of those, and
  so on down to 60.
- A table format's own stages (listing files, reading footers, replaying a Delta log) belong to the query that
  caused them; many tables that are opened in advance are work of their own. Such stages are reported only
  if they cost time or fail, and are never told to repartition.
"""
