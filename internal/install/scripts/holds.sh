# Defines the condition "holds FILE SHA256".
holds() { [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ]; }
