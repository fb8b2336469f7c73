# For each sensitivity: how long an artifact is kept, how many distinct people must approve a grant that
# covers it, and how long that grant may last. A duration is a whole number and a unit: s, m, h or d.

internal:
  retention: 90d
  approvals: 1
  longest_grant: 8h

confidential:
  retention: 30d
  approvals: 1
  longest_grant: 4h

restricted:
  retention: 7d
  approvals: 2
  longest_grant: 1h
