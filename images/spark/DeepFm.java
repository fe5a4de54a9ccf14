package trainyard;

import com.tencent.angel.ml.core.conf.SharedConf;
import com.tencent.angel.ml.core.conf.SharedConf$;
import com.tencent.angel.ml.feature.LabeledData;
import com.tencent.angel.spark.context.PSContext$;
import com.tencent.angel.spark.ml.classification.DeepFM;
import com.tencent.angel.spark.ml.core.GraphModel;
import com.tencent.angel.spark.ml.core.OfflineLearner;
import com.tencent.angel.spark.ml.util.DataLoader$;
import com.tencent.angel.spark.ml.util.SparkUtils$;
import java.util.Collections;
import java.util.Locale;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;

/** DeepFm DATA MODEL [KEY=VALUE...]: trains on DATA/training, and scores DATA/held-out. The keys are Angel's. */
public final class DeepFm {
    public static void main(String[] words) {
        SharedConf settings = SharedConf$.MODULE$.get();
        settings.set("angel.running.mode", "ANGEL_PS");
        settings.set("ml.model.type", "T_FLOAT_DENSE");
        settings.set("ml.data.type", "libsvm");
        settings.set("ml.data.validate.ratio", "0");
        for (int at = 2; at < words.length; at++) {
            String[] pair = words[at].split("=", 2);
            settings.set(pair[0], pair[1]);
        }
        JavaSparkContext spark = new JavaSparkContext(new SparkConf());
        PSContext$.MODULE$.getOrCreate(spark.sc());
        try {
            train(spark, words[0], words[1]);
        } finally {
            PSContext$.MODULE$.stop();
        }
        spark.stop();
    }

    private static void train(JavaSparkContext spark, String data, String target) {
        JavaRDD<LabeledData> training = rows(spark, data + "/training");
        GraphModel model = new DeepFM();
        model.init(training.getNumPartitions());
        OfflineLearner learner = new OfflineLearner();
        learner.train(training.rdd(), model);
        model.save(target);
        model.saveJson(target, spark.hadoopConfiguration());

        double auc = (Double) learner.evaluate(rows(spark, data + "/held-out").rdd(), model)._1();
        if (Double.isNaN(auc)) {
            throw new IllegalStateException("There is no AUC: the held-out rows all have one label.");
        }
        long hosts = training.mapPartitions(part -> Collections.singleton(System.getenv("NM_HOST") + "").iterator())
                .distinct().count();
        System.out.printf(Locale.ROOT, "trainyard-result auc=%.4f executor_hosts=%d%n", auc, hosts);
    }

    private static JavaRDD<LabeledData> rows(JavaSparkContext spark, String path) {
        int features = (int) SharedConf.indexRange();
        return spark.textFile(path)
                .repartition(SparkUtils$.MODULE$.getNumCores(spark.getConf()))
                .map(line -> {
                    PSContext$.MODULE$.instance(); // scoring would not connect an executor by itself
                    return DataLoader$.MODULE$.parseIntFloat(line, features, true, true);
                });
    }
}
