# Written by scripts/generate; do not edit.
restarts: [enforce, observe, external]
logLevel: [debug, info, warn, error, warning, trace, fatal, panic]
logFormat: [text, json]
