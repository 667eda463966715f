# No nodes: the model plans the way, and `accept` judges it.
goal: Collect every ERROR line of the files in logs/ into errors.txt, sorted by time
workspace: .
accept:
  - run: python3 check_errors.py
