from linnet._stand_in import *  # noqa: F403
