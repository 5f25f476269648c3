# Turns swap off, and comments out the lines of $fstab that match $swap_line.
swapoff -a
if [ -f "${fstab:?}" ]; then sed -E -i --follow-symlinks "/${swap_line:?}/s/^/# Turned off by drover: /" "$fstab"; fi
# Masking the target also stops swap that is not in fstab, such as zram, from returning.
systemctl mask --quiet --no-reload swap.target
