# How with-tools gets packages into its cache, and puts them to use. Sourced, not run.

# fetch SOURCE PREFIX PACKAGES fills PREFIX, unless it already holds these packages, and uses it.
fetch() {
	local source=$1 prefix=$2 packages=$3 list
	[ "$packages" != - ] || return 1
	if [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$packages" ]; then
		"can_fetch_$source" >/dev/null || return 1
		echo "Fetching $packages from $source into $prefix" >&2
		read -r -a list <<<"$packages"
		(umask 022 && rm -rf "$prefix" && mkdir -p "${prefix%/*}" && "fetch_$source" "$prefix" "${list[@]}") >&2 || return 1
		echo "$packages" >"$prefix/.packages"
	fi
	"use_$source" "$prefix"
}

can_fetch_conda() { has micromamba || has mamba || has conda; }

fetch_conda() {
	local prefix=$1
	shift
	"$(can_fetch_conda)" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

use_conda() { PATH=$1/bin:$PATH; }

can_fetch_debian() { has apt-get dpkg-deb; }

# Unpacks the packages, and those of their dependencies that the machine lacks. apt works on a state
# directory of our own, and no maintainer script runs.
fetch_debian() {
	local prefix=$1 state=${1%/*}/.apt deb
	shift
	local apt=(apt-get -qq -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state" -o Debug::NoLocking=true)
	rm -rf "$state/archives"
	mkdir -p "$state/lists/partial" "$state/archives/partial" || return
	"${apt[@]}" update || return
	"${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@" || return
	for deb in "$state"/archives/*.deb; do
		dpkg-deb --extract "$deb" "$prefix" || return
	done
	rm -rf "$state/archives"
	local erlang=$prefix/usr/lib/erlang
	if [ -f "$erlang/bin/erl" ]; then sed -i "s|ROOTDIR=/usr/lib/erlang|ROOTDIR='$erlang'|" "$erlang/bin/erl"; fi
}

# Debian's launchers in usr/bin name absolute paths, so the directories of the real programs come first.
use_debian() {
	local prefix=$1 dir
	for dir in "$prefix"/{bin,usr/bin,usr/sbin} "$prefix"/usr/lib/{chromium,postgresql/*/bin,erlang/erts-*/bin,erlang/bin,rabbitmq/lib/*/sbin}; do
		if [ -d "$dir" ]; then PATH=$dir:$PATH; fi
	done
	for dir in "$prefix"/{lib,usr/lib}/*-linux-gnu{,/pulseaudio}; do
		if [ -d "$dir" ]; then export LD_LIBRARY_PATH=$dir${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}; fi
	done
	dir=$prefix/usr/lib/python3/dist-packages
	if [ -d "$dir" ]; then export PYTHONPATH=$dir${PYTHONPATH:+:$PYTHONPATH}; fi
}
