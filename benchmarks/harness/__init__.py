"""What every workload needs: databases, processes, rounds and the report."""
