"""Runs the function under test in another process, so that a crash or a hang costs one case.

A worker is a fork of the caller where that is safe, and so has all of the caller's state. Otherwise
it is a fork of a fork server, and gets the function and the caller's settings by pickle.

    starting one    launcher, forking, server
    running cases   process (the caller's side), serve (the worker's), channel, endings, errors
    sending a job   pickling, functions, reducers, custom_operators, settings, reach
    coming back     records
"""
