import java.io.FileReader;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Random;
import java.util.Scanner;
import java.util.stream.IntStream;
import weka.attributeSelection.ASEvaluation;
import weka.attributeSelection.ASSearch;
import weka.attributeSelection.AttributeEvaluator;
import weka.attributeSelection.PrincipalComponents;
import weka.attributeSelection.SubsetEvaluator;
import weka.classifiers.Evaluation;
import weka.classifiers.functions.MultilayerPerceptron;
import weka.core.Instances;
import weka.core.Utils;

/**
 * Runs Weka on one ARFF file. Each input line is "job;evaluator and options;search and options",
 * and each answer is a JSON line of the seconds taken in the process and the numbers found.
 */
public class Weka {
    static String[] options(String words) throws Exception {
        String[] all = Utils.splitOptions(words);
        return Arrays.copyOfRange(all, 1, all.length);
    }

    static String className(String words) {
        return "weka.attributeSelection." + words.split(" ")[0];
    }

    static double[] perceptron(Instances data, String[] job) throws Exception {
        MultilayerPerceptron network = new MultilayerPerceptron();
        network.setOptions(Utils.splitOptions(job[1]));
        if (job[0].equals("folds")) {
            Evaluation folds = new Evaluation(data);
            folds.crossValidateModel(network, data, 10, new Random(1));
            boolean classifies = data.classAttribute().isNominal();
            return new double[] {classifies ? folds.pctCorrect() / 100 : folds.meanAbsoluteError()};
        }
        network.buildClassifier(data);
        double[] found = new double[5];
        for (int row = 0; row < found.length; row++) {
            found[row] = network.distributionForInstance(data.instance(row))[0];
        }
        return found;
    }

    static double[] run(Instances data, String[] job) throws Exception {
        if (job[0].equals("folds") || job[0].equals("predict")) return perceptron(data, job);
        ASEvaluation evaluator = ASEvaluation.forName(className(job[1]), options(job[1]));
        evaluator.buildEvaluator(data);
        if (job[0].equals("subset")) {
            ASSearch search = ASSearch.forName(className(job[2]), options(job[2]));
            int[] chosen = evaluator.postProcess(search.search(evaluator, data));
            return IntStream.of(chosen).sorted().asDoubleStream().toArray();
        }
        if (job[0].equals("merit")) {
            BitSet subset = new BitSet();
            ASSearch search = ASSearch.forName(className(job[2]), options(job[2]));
            for (int at : search.search(evaluator, data)) subset.set(at);
            return new double[] {((SubsetEvaluator) evaluator).evaluateSubset(subset)};
        }
        if (evaluator instanceof PrincipalComponents) {
            data = ((PrincipalComponents) evaluator).transformedHeader();
        }
        double[] scores = new double[data.numAttributes() - 1];
        for (int at = 0; at < scores.length; at++) {
            scores[at] = ((AttributeEvaluator) evaluator).evaluateAttribute(at);
        }
        return scores;
    }

    public static void main(String[] arguments) throws Exception {
        Instances data = new Instances(new FileReader(arguments[0]));
        data.setClassIndex(data.numAttributes() - 1);
        for (Scanner lines = new Scanner(System.in); lines.hasNextLine(); ) {
            String[] job = lines.nextLine().split(";", -1);
            Instances copy = new Instances(data);
            long start = System.nanoTime();
            double[] found = run(copy, job);
            double seconds = (System.nanoTime() - start) / 1e9;
            System.out.println("[" + seconds + ", " + Arrays.toString(found) + "]");
        }
    }
}
