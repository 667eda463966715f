# No nodes: the model plans the way, and `accept` judges it.
goal: Pack the folder logs into logs.tar.gz, and write the archive's SHA-256 checksum to SHA256SUMS
workspace: .
writable: []
accept:
  - run: tar -xzf logs.tar.gz -C /tmp && diff -r logs /tmp/logs
  - run: sha256sum --check SHA256SUMS | grep logs.tar.gz
