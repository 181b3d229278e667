import java.nio.file.Files;
import java.nio.file.Path;
import java.util.TreeSet;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.core.WhitespaceAnalyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.analysis.synonym.SolrSynonymParser;
import org.apache.lucene.analysis.synonym.SynonymGraphFilter;
import org.apache.lucene.analysis.tokenattributes.CharTermAttribute;

/** Parses the rules file args[0] with each analyzer and prints the expansion of each query. */
class ExpandSynonyms {
    public static void main(String[] args) throws Exception {
        for (var analyzer : new Analyzer[] {new StandardAnalyzer(), new WhitespaceAnalyzer()}) {
            var parser = new SolrSynonymParser(true, true, analyzer);
            parser.parse(Files.newBufferedReader(Path.of(args[0])));
            var rules = parser.build();
            for (int index = 1; index < args.length; index++) {
                var tokens = analyzer.tokenStream("", args[index]);
                try (var stream = new SynonymGraphFilter(tokens, rules, false)) {
                    var term = stream.addAttribute(CharTermAttribute.class);
                    var terms = new TreeSet<String>();
                    for (stream.reset(); stream.incrementToken(); ) {
                        terms.add(term.toString());
                    }
                    System.out.println(String.join(" ", terms));
                }
            }
        }
    }
}
