"""The parts of bench/sites.

    site        what a site is, and how it is printed
    draw        from a seed to a site
    namespaces  the network namespaces of one job, and the tools that act in them
    network     builds a site
    changes     alters a site under its job
    probe       checks that a site passes UDP
    job         runs one MPI job on one site
"""
