import java.io.BufferedReader;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.examples.WordCount;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.Mapper;
import org.apache.hadoop.mapreduce.Reducer;
import org.apache.hadoop.mapreduce.lib.input.CombineFileSplit;
import org.apache.hadoop.mapreduce.lib.input.CombineTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.output.SequenceFileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.InputSampler;
import org.apache.hadoop.mapreduce.lib.partition.TotalOrderPartitioner;
import org.apache.hadoop.util.GenericOptionsParser;

/** The tasks in Java, for Hadoop: Tasks [-D name=value]... TASK INPUT OUTPUT */
public class Tasks {
  static final int SESSION_GAP = 1800;
  static final int PAGERANK_ROUNDS = 5;
  static final long FIRST_RANK = 1_000_000;

  /** A number and a text: a click, a row with its table, or a rank with its links. */
  public static class Tagged implements Writable {
    long number;
    final Text text = new Text();

    Tagged set(long number, Text source, int from) {
      this.number = number;
      text.set(source.getBytes(), from, source.getLength() - from);
      return this;
    }

    public void write(DataOutput out) throws IOException {
      WritableUtils.writeVLong(out, number);
      text.write(out);
    }

    public void readFields(DataInput in) throws IOException {
      number = WritableUtils.readVLong(in);
      text.readFields(in);
    }

    public String toString() {
      return Long.toString(number);
    }
  }

  public static class Clicks extends Mapper<Text, Text, Text, Tagged> {
    final Tagged click = new Tagged();

    protected void map(Text user, Text rest, Context context)
        throws IOException, InterruptedException {
      byte[] bytes = rest.getBytes();
      long time = 0;
      int at = 0;
      while (bytes[at] != '\t') time = 10 * time + bytes[at++] - '0';
      context.write(user, click.set(time, rest, at + 1));
    }
  }

  public static class Sessions extends Reducer<Text, Tagged, Text, Text> {
    final Text first = new Text();
    final Text summary = new Text();
    long[] times = new long[64];

    protected void reduce(Text user, Iterable<Tagged> clicks, Context context)
        throws IOException, InterruptedException {
      int count = 0;
      long earliest = Long.MAX_VALUE;
      for (Tagged click : clicks) {
        if (count == times.length) times = Arrays.copyOf(times, 2 * count);
        times[count++] = click.number;
        if (click.number < earliest
            || click.number == earliest && click.text.compareTo(first) < 0) {
          earliest = click.number;
          first.set(click.text);
        }
      }
      Arrays.sort(times, 0, count);
      int sessions = 1;
      for (int i = 1; i < count; i++) if (times[i] - times[i - 1] > SESSION_GAP) sessions++;
      summary.set(sessions + "\t" + count + "\t" + first);
      context.write(user, summary);
    }
  }

  /** Many whole files to a task, since a task for each would cost more than the work. */
  public static class PackedFiles extends CombineTextInputFormat {
    protected boolean isSplitable(JobContext context, Path file) {
      return false;
    }
  }

  public static class WordsOfFiles extends Mapper<LongWritable, Text, Text, Text> {
    public void run(Context context) throws IOException, InterruptedException {
      Text word = new Text();
      Text place = new Text();
      for (Path file : ((CombineFileSplit) context.getInputSplit()).getPaths()) {
        Map<String, Integer> counts = new HashMap<>();
        var bytes = file.getFileSystem(context.getConfiguration()).open(file);
        try (var lines = new BufferedReader(new InputStreamReader(bytes, StandardCharsets.UTF_8))) {
          for (String line; (line = lines.readLine()) != null; ) {
            for (var words = new StringTokenizer(line); words.hasMoreTokens(); ) {
              counts.merge(words.nextToken(), 1, Integer::sum);
            }
          }
        }
        String name = file.getName();
        for (var count : counts.entrySet()) {
          word.set(count.getKey());
          place.set(name + ":" + count.getValue());
          context.write(word, place);
        }
      }
    }
  }

  public static class Postings extends Reducer<Text, Text, Text, Text> {
    final Text joined = new Text();

    protected void reduce(Text word, Iterable<Text> places, Context context)
        throws IOException, InterruptedException {
      List<String> sorted = new ArrayList<>();
      for (Text place : places) sorted.add(place.toString());
      Collections.sort(sorted);
      joined.set(String.join(";", sorted));
      context.write(word, joined);
    }
  }

  public static class Rows extends Mapper<Text, Text, Text, Tagged> {
    static final int USER = 0;
    static final int ORDER = 1;
    final Tagged row = new Tagged();
    int table;

    protected void setup(Context context) {
      Path file = ((FileSplit) context.getInputSplit()).getPath();
      table = file.getName().equals("users") ? USER : ORDER;
    }

    protected void map(Text user, Text rest, Context context)
        throws IOException, InterruptedException {
      context.write(user, row.set(table, rest, 0));
    }
  }

  public static class OrdersOfUser extends Reducer<Text, Tagged, Text, Text> {
    final List<String> orders = new ArrayList<>();
    final Text joined = new Text();

    protected void reduce(Text user, Iterable<Tagged> rows, Context context)
        throws IOException, InterruptedException {
      String details = null;
      orders.clear();
      for (Tagged row : rows) {
        if (row.number == Rows.USER) details = row.text.toString();
        else orders.add(row.text.toString());
      }
      for (String order : orders) {
        joined.set(details + "\t" + order);
        context.write(user, joined);
      }
    }
  }

  public static class Spread extends Mapper<Text, Writable, Text, Tagged> {
    final Text target = new Text();
    final Tagged own = new Tagged();
    final Tagged share = new Tagged();

    protected void map(Text page, Writable state, Context context)
        throws IOException, InterruptedException {
      Text links = state instanceof Tagged ranked ? ranked.text : (Text) state;
      long rank = state instanceof Tagged ranked ? ranked.number : FIRST_RANK;
      context.write(page, own.set(0, links, 0));
      String[] targets = links.toString().split(" ");
      share.number = rank / targets.length;
      for (String name : targets) {
        target.set(name);
        context.write(target, share);
      }
    }
  }

  public static class Gather extends Reducer<Text, Tagged, Text, Tagged> {
    final Tagged state = new Tagged();

    protected void reduce(Text page, Iterable<Tagged> values, Context context)
        throws IOException, InterruptedException {
      long total = 0;
      for (Tagged value : values) {
        total += value.number;
        if (value.text.getLength() > 0) state.text.set(value.text);
      }
      state.number = (15 * FIRST_RANK + 85 * total) / 100;
      context.write(page, state);
    }
  }

  @SuppressWarnings("rawtypes")
  static Job job(
      Configuration conf,
      Path input,
      Class<? extends Mapper> mapper,
      Class<? extends Reducer> reducer,
      Class<? extends Writable> value)
      throws IOException {
    Job job = Job.getInstance(conf);
    FileInputFormat.addInputPath(job, input);
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setMapperClass(mapper);
    job.setReducerClass(reducer);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(value);
    return job;
  }

  static void run(Job job, Path output) throws Exception {
    FileOutputFormat.setOutputPath(job, output);
    if (!job.waitForCompletion(false)) throw new IOException("the job failed");
  }

  public static void main(String[] arguments) throws Exception {
    Configuration conf = new Configuration();
    String[] rest = new GenericOptionsParser(conf, arguments).getRemainingArgs();
    Path input = new Path(rest[1]);
    Path output = new Path(rest[2]);
    Job job;
    switch (rest[0]) {
      case "wordcount" -> {
        var sum = WordCount.IntSumReducer.class;
        job = job(conf, input, WordCount.TokenizerMapper.class, sum, IntWritable.class);
        job.setInputFormatClass(TextInputFormat.class);
        job.setCombinerClass(sum);
      }
      case "sessions" -> job = job(conf, input, Clicks.class, Sessions.class, Tagged.class);
      case "join" -> job = job(conf, input, Rows.class, OrdersOfUser.class, Tagged.class);
      case "sort" -> {
        job = job(conf, input, Mapper.class, Reducer.class, Text.class);
        job.setPartitionerClass(TotalOrderPartitioner.class);
        TotalOrderPartitioner.setPartitionFile(job.getConfiguration(), output.suffix(".cuts"));
        InputSampler.writePartitionFile(job, new InputSampler.SplitSampler<Text, Text>(10_000));
      }
      case "index" -> {
        job = job(conf, input, WordsOfFiles.class, Postings.class, Text.class);
        job.setInputFormatClass(PackedFiles.class);
      }
      case "pagerank" -> {
        job = job(conf, input, Spread.class, Gather.class, Tagged.class);
        for (int round = 1; round < PAGERANK_ROUNDS; round++) {
          Path ranks = output.suffix(".round" + round);
          job.setOutputFormatClass(SequenceFileOutputFormat.class);
          run(job, ranks);
          job = job(conf, ranks, Spread.class, Gather.class, Tagged.class);
          job.setInputFormatClass(SequenceFileInputFormat.class);
        }
      }
      default -> throw new IllegalArgumentException("no such task: " + rest[0]);
    }
    run(job, output);
  }
}
