version: "2"
linters:
  default: standard
  enable:
    - copyloopvar
    - errorlint
    - exhaustive
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
    rules:
      # avo's instructions are meant to be dot-imported, to read as assembly.
      - path: asmgen/
        text: "dot.imports"
formatters:
  enable:
    - gofmt
