"""spark_rows FOLDER SECONDS: writes the numbers below 1000 and their doubles, after sleeping."""

import sys
import time

from pyspark import SparkContext

spark = SparkContext()
print("the driver runs", flush=True)
time.sleep(float(sys.argv[2]))
spark.parallelize(range(1000), 2).map(lambda number: f"{number} {2 * number}").saveAsTextFile(sys.argv[1])
print("trainyard-result rows=1000")
