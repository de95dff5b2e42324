import java.util.Random;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.*;

/** Lucene indexing text and searching it: tight loops over small, well-tuned methods. Profile org.apache.lucene.*. */
public class Search {
    static String word(Random random) {
        return Integer.toString((int) Math.pow(40000, random.nextDouble()), 36);
    }

    static long round() throws Exception {
        Random random = new Random(1);
        long hits = 0;
        try (Directory index = new ByteBuffersDirectory()) {
            try (IndexWriter writer = new IndexWriter(index, new IndexWriterConfig(new StandardAnalyzer()))) {
                for (int i = 0; i < 5000; i++) {
                    StringBuilder text = new StringBuilder();
                    for (int j = 0; j < 80; j++) text.append(word(random)).append(' ');
                    Document document = new Document();
                    document.add(new TextField("text", text.toString(), Field.Store.YES));
                    writer.addDocument(document);
                }
            }
            try (DirectoryReader reader = DirectoryReader.open(index)) {
                IndexSearcher searcher = new IndexSearcher(reader);
                for (int i = 0; i < 1000; i++) {
                    BooleanQuery.Builder query = new BooleanQuery.Builder();
                    query.add(new TermQuery(new Term("text", word(random))), BooleanClause.Occur.SHOULD);
                    query.add(new PhraseQuery("text", word(random), word(random)), BooleanClause.Occur.SHOULD);
                    for (ScoreDoc hit : searcher.search(query.build(), 10).scoreDocs) hits = hits * 31 + hit.doc;
                }
            }
        }
        return hits;
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 30, Search::round);
    }
}
