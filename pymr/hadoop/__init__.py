"""Running the same tasks on a Hadoop cluster, where YARN schedules them and Hadoop shuffles."""
