# Installs the distribution's packages "$@".
. ./packages.sh
install_packages "$@" || { echo "could not install $*; mend the host's repositories, or install that by hand, and run again" >&2; exit 1; }
