"""Runs the function under test in another process, so that a crash or a hang costs one case.

A worker is a fork of the caller where that is safe, and so has all of the caller's state. Otherwise
it is a fork of a fork server, and gets the function and the caller's settings by pickle.

    caller's side   launcher, process, forking, server, pickling, settings, records
    worker's side   serve
    both            channel, errors
"""
