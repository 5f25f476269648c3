# Prints the SHA-256 of each file of "$@" in $folder that RKE2 would apply.
cd "${folder?}" && for file do [ ! -f "$file" ] || [ -e "$file.skip" ] || sha256sum "$file" 2>/dev/null || :; done
